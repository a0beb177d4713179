package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kfake's own compaction timer is off, for three reasons: it does not start
// when topics are loaded from a folder, it rewrites idle topics, and it deletes
// a partition's files before it writes the new ones, so a crash loses the topic.

const compactEvery = 5 * time.Second

// Subfolders of a broker's folder.
const (
	live    = "partitions"        // kfake's logs
	kept    = "partitions.kept"   // hard links to them, for as long as a compaction takes
	scratch = "partitions.unused" // kept, while it is being made or removed
)

// watchWrites prepares each write for retention, and at the first after the interval
// compacts and applies retention. The broker serves no other request meanwhile.
func (b *Broker) watchWrites(interval time.Duration) {
	due := time.Now().Add(interval)
	b.cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		var err error
		if !time.Now().Before(due) {
			err = b.compact()
			// A control holds on to the last request of every connection that it has seen.
			b.cluster.DropControl()
			b.watchWrites(interval)
		}
		b.ageInOrder(request.(*kmsg.ProduceRequest))
		return nil, err, err != nil // a fault of the disk: the client sees its connection cut
	})
}

func (b *Broker) compact() error {
	if b.dir == "" {
		b.cluster.Compact()
		return nil
	}
	// Without the links it is safer to grow than to compact.
	if keep(b.dir) != nil {
		return nil
	}
	b.cluster.Compact()
	return errors.Join(b.markEmptied(), discard(b.dir))
}

// keep links the logs' files into the kept folder, which appears atomically.
func keep(dir string) error {
	from, to := filepath.Join(dir, live), filepath.Join(dir, scratch)
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	err := fs.WalkDir(os.DirFS(from), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir():
			return os.Mkdir(filepath.Join(to, path), 0o700)
		default:
			return os.Link(filepath.Join(from, path), filepath.Join(to, path))
		}
	})
	if err != nil {
		return err
	}
	return os.Rename(to, filepath.Join(dir, kept))
}

func discard(dir string) error {
	if err := os.Rename(filepath.Join(dir, kept), filepath.Join(dir, scratch)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, scratch))
}

// restore undoes a compaction that a crash interrupted, if there was one.
func restore(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, kept)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(dir, live)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, kept), filepath.Join(dir, live))
}
