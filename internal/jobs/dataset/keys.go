package dataset

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otstream/otstream/codec"
)

// nullKey is how Hive, Spark and pyarrow name the folder of a null key.
const nullKey = "__HIVE_DEFAULT_PARTITION__"

type key struct{ name, value string }

// keys returns the partition keys in the names of the file's folders, such as year=2024.
func (f File) keys() (keys []key) {
	for folder := range strings.SplitSeq(filepath.Dir(f.Place), string(filepath.Separator)) {
		name, value, found := strings.Cut(folder, "=")
		if !found || name == "" {
			continue
		}
		if plain, err := url.PathUnescape(value); value == nullKey {
			value = ""
		} else if err == nil {
			value = plain
		}
		keys = append(keys, key{name, value})
	}
	return keys
}

// addKeys appends the keys that the file does not itself hold as columns.
func (f File) addKeys(batch *codec.Batch) (_ *codec.Batch, err error) {
	for _, k := range f.keys() {
		if slices.Contains(batch.Names(), k.name) {
			continue
		}
		if batch, err = batch.Append(codec.Values{Name: k.name, Data: slices.Repeat([]string{k.value}, batch.Rows())}); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return batch, nil
}
