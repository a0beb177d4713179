package dataset

import (
	"fmt"
	"os"
	"slices"

	"github.com/otstream/otstream/config"
)

// CheckOutputs refuses to write over an input, which would lose it, and to put a
// file in the place of a folder or a device.
func CheckOutputs(inputs []string, outputs ...string) error {
	byTime := map[int64][]os.FileInfo{} // so that many files take linear time
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil {
			key := info.ModTime().UnixNano() + info.Size()
			byTime[key] = append(byTime[key], info)
		}
	}
	for _, output := range outputs {
		to, err := os.Stat(output)
		switch {
		case err != nil || output == Stdio:
		case !to.Mode().IsRegular():
			return fmt.Errorf("%w: %s is a folder or a device, where a file is to be written", config.ErrInvalid, output)
		case slices.ContainsFunc(byTime[to.ModTime().UnixNano()+to.Size()], func(from os.FileInfo) bool { return os.SameFile(from, to) }):
			return fmt.Errorf("%w: %s is both read and written (give the output another name)", config.ErrInvalid, output)
		}
	}
	return nil
}
