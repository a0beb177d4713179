package output

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

// syncBytes is how much may be written to an eagerFile before the disk is set to work.
const syncBytes = 8 << 20

// An eagerFile is synced in the background as it grows. The system would hold
// it all in memory, and the disk would start only when the cores had finished.
type eagerFile struct {
	*os.File
	unsynced int
	syncing  *errgroup.Group
}

func (f *eagerFile) Write(p []byte) (int, error) {
	if f.unsynced += len(p); f.unsynced > syncBytes && f.syncing.TryGo(f.Sync) {
		f.unsynced = len(p)
	}
	return f.File.Write(p)
}

func newEagerFile(file *os.File) *eagerFile {
	f := &eagerFile{File: file, syncing: new(errgroup.Group)}
	f.syncing.SetLimit(1)
	return f
}

// Close also reports a failure in the background, which a later Sync may not.
func (f *eagerFile) Close() error { return errors.Join(f.syncing.Wait(), f.File.Close()) }
