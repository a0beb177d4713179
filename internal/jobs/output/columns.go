package output

import "github.com/otstream/otstream/codec"

// WriteColumns writes a whole file atomically, in the format that its extension names.
func WriteColumns(path string, columns ...codec.Values) error {
	batch, err := codec.NewBatch(columns...)
	if err != nil {
		return err
	}
	file, err := codec.CreateFile(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := file.Write(batch); err != nil {
		return err
	}
	return file.Commit()
}
