package topics

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/output"
)

// mostKinds bounds the files of one consumer.
const mostKinds = 32

// consumerFiles has a file for each set of columns in a topic. A dead topic has
// several by its nature, and any topic once a producer adds a column.
type consumerFiles struct {
	log    *zap.Logger
	drafts []*output.Draft
}

// open starts the next file, like the given one.
func (f *consumerFiles) open(d output.Draft) error {
	d.Stage, d.Name = output.NewStage(d.Path, false), "rows"
	f.drafts = append(f.drafts, &d)
	return d.Stage.Hold()
}

// write gives a batch to the first file that takes its columns. Standard output
// is one file only, and fails on others.
func (f *consumerFiles) write(batch *codec.Batch, place string) error {
	first := f.drafts[0]
	for _, d := range f.drafts {
		if d.Path == dataset.Stdio || d.Accepts(batch) {
			return d.Write(batch)
		}
	}
	if len(f.drafts) == mostKinds {
		return fmt.Errorf("the topic's messages have more than %d sets of columns", mostKinds)
	}
	extension := filepath.Ext(first.Path)
	path := fmt.Sprintf("%s.columns-%d%s", strings.TrimSuffix(first.Path, extension), len(f.drafts)+1, extension)
	f.log.Warn("a message has other columns, so it and those like it go to a file of their own", zap.String("message", place), zap.String("file", path))
	if err := f.open(output.Draft{Path: path, Format: first.Format, EscapeFormulas: first.EscapeFormulas}); err != nil {
		return err
	}
	return f.drafts[len(f.drafts)-1].Write(batch)
}

// publish puts the files in place, once all are complete.
func (f *consumerFiles) publish() error {
	for _, step := range []func(*output.Draft) error{(*output.Draft).Finish, (*output.Draft).Publish} {
		for _, d := range f.drafts {
			if err := step(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *consumerFiles) close() {
	for _, d := range f.drafts {
		d.Abandon()
		d.Stage.Release(false)
	}
}
