package output

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// CheckFormat returns an output's format as codec spells it. It may be empty.
func CheckFormat(format string) (string, error) {
	if err := (codec.FileOptions{Format: format}).Validate(); err != nil {
		return "", fmt.Errorf("%w: --out-format: %w", config.ErrInvalid, err)
	}
	return codec.FormatOf("." + format), nil
}

// FormatOf returns the format that a file's extension names, or else the one
// given. It is an error if there is none, or if they differ.
func FormatOf(path, given string) (string, error) {
	switch format := cmp.Or(codec.FormatOf(path), given); {
	case format == "":
		return "", fmt.Errorf("%q has no extension that names a format (add one such as .parquet, or give --out-format)", path)
	case given != "" && given != format:
		return "", fmt.Errorf("--out-format %s contradicts the name %s", given, path)
	case format == "npy" && path == dataset.Stdio:
		return "", errors.New("a .npy file starts with its count of rows, so it cannot go to standard output (give another --out-format)")
	default:
		return format, nil
	}
}
