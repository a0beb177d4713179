package pipeline

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// mostKinds bounds the files of one consumer.
const mostKinds = 32

// consumerFiles has a file for each set of columns in a topic. A dead topic has
// several by its nature, and any topic once a producer adds a column.
type consumerFiles struct {
	log    *zap.Logger
	drafts []*draft
}

// open starts the next file, like the given one.
func (f *consumerFiles) open(d draft) error {
	d.stage, d.name = newStage(d.path, false), "rows"
	f.drafts = append(f.drafts, &d)
	return d.stage.hold()
}

// write gives a batch to the first file that takes its columns. Standard output
// is one file only, and fails on others.
func (f *consumerFiles) write(batch *codec.Batch, place string) error {
	first := f.drafts[0]
	for _, d := range f.drafts {
		if d.path == dataset.Stdio || d.writer == nil || d.writer.Accepts(batch) {
			return d.write(batch)
		}
	}
	if len(f.drafts) == mostKinds {
		return fmt.Errorf("the topic's messages have more than %d sets of columns", mostKinds)
	}
	extension := filepath.Ext(first.path)
	path := fmt.Sprintf("%s.columns-%d%s", strings.TrimSuffix(first.path, extension), len(f.drafts)+1, extension)
	f.log.Warn("a message has other columns, so it and those like it go to a file of their own", zap.String("message", place), zap.String("file", path))
	if err := f.open(draft{path: path, format: first.format}); err != nil {
		return err
	}
	return f.drafts[len(f.drafts)-1].write(batch)
}

// publish puts the files in place, once all are complete.
func (f *consumerFiles) publish() error {
	for _, step := range []func(*draft) error{(*draft).finish, (*draft).publish} {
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
		d.abandon()
		d.stage.release(false)
	}
}
