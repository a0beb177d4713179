package codec

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/otstream/otstream/internal/format/textfile"
)

// FileOptions settles what a file cannot say for itself. The zero value suits most.
type FileOptions struct {
	// Format, such as "csv", is used where a name's extension gives none.
	Format string
	// Missing lists further ways in which the file writes a missing value, such
	// as "-200" or "n.a.". A number matches however it is spelled, in any format.
	Missing []string

	// These are for text files, and are worked out if left empty.
	Separator  string // one character, "tab", or "spaces" for any run of them
	Decimal    string // "." or ","
	HeaderLine int    // counted from 1; -1 if there is no header
	Encoding   string // such as "windows-1252"; otherwise UTF-8, or as a byte-order mark says

	// Names are columns that a text file is known to have. The header is a line that has them all, if there is one.
	Names []string
}

// Validate reports an option that no file could satisfy.
func (o FileOptions) Validate() error {
	_, err := o.parse()
	return err
}

func (o FileOptions) parse() (textfile.Options, error) {
	t := textfile.Options{
		HeaderLine: o.HeaderLine, Encoding: o.Encoding, Names: o.Names,
		MaxColumns: fileLimits.Columns, BatchRows: batchRows, BatchBytes: batchBytes,
	}
	for _, marker := range o.Missing {
		t.Missing = append(t.Missing, strings.TrimSpace(marker))
	}
	switch separator, n := utf8.DecodeRuneInString(o.Separator); {
	case o.Separator == "":
	case o.Separator == "tab" || o.Separator == `\t`:
		t.Separator = '\t'
	case o.Separator == "spaces":
		t.Separator, t.Aligned = ' ', true
	case n < len(o.Separator) || strings.ContainsRune("\x00\"\r\n\ufffd", separator):
		return t, fmt.Errorf("the separator %q is not one character, tab or spaces", o.Separator)
	default:
		t.Separator = separator
	}
	if _, err := findFormat("", o.Format); err != nil && o.Format != "" {
		return t, err
	}
	switch o.Decimal {
	case "":
	case ".", ",":
		t.Decimal = o.Decimal[0]
	default:
		return t, fmt.Errorf("the decimal mark %q is neither . nor ,", o.Decimal)
	}
	if len(o.Missing) > textfile.MaxMarkers {
		return t, fmt.Errorf("%d markers of a missing value are %w of %d", len(o.Missing), ErrLimit, textfile.MaxMarkers)
	}
	return t, nil
}
