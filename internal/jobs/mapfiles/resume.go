package mapfiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/output"
)

// For each finished job the output's stage holds its draft, named by the job's
// id, and a tally. With a history it also holds one checkpoint. No other build
// reads these files, since the build is part of each id.
const (
	tallySuffix    = ".done"
	checkpointName = "learned"
)

// stamps tells files from all others, and from their earlier contents.
func stamps(files []dataset.File) (stamps []string) {
	for _, f := range files {
		stamps = append(stamps, fmt.Sprint(output.Absolute(f.Path), f.Size, f.Modified.UnixNano()))
	}
	return stamps
}

// identify gives each job its id. If chained, each depends on those before it.
func (l *layout) identify(fingerprint string, chained bool) {
	build, _ := debug.ReadBuildInfo()
	base := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, build, fingerprint)))
	for _, j := range l.jobs {
		j.id = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %s", base, stamps(j.files), j.out.Format)))
		for i := range j.rejects {
			j.rejects[i].Name = fmt.Sprint(j.id, "-", i)
		}
		if j.out.Name = j.id; chained {
			base = j.id
		}
	}
}

// open holds the stages, marks the jobs that an earlier run finished, and sweeps
// away all else that it left. It takes h, which may be nil, to that point.
func (l *layout) open(h *history) error {
	if err := l.out.Hold(); err != nil {
		return err
	}
	if output.Exists(l.rejects.Dir) {
		if err := l.rejects.Hold(); err != nil {
			return err
		}
	}
	for _, j := range l.jobs {
		j.done = l.out.Folder && l.load(j.id+tallySuffix, &j.tally) && j.out.Staged() && (j.Rejected == 0 || j.rejects[0].Staged())
	}
	if h != nil {
		if err := l.rewindTo(h); err != nil {
			return err
		}
	}
	keep := map[string]bool{checkpointName: true}
	for _, j := range l.jobs {
		keep[j.id], keep[j.id+tallySuffix], keep[j.rejects[0].Name] = j.done, j.done, j.done
	}
	return errors.Join(l.out.Sweep(keep), l.rejects.Sweep(keep))
}

// rewindTo restores h from the checkpoint, and leaves done only the jobs up to it.
func (l *layout) rewindTo(h *history) error {
	var saved checkpoint
	resumed := 0
	if l.load(checkpointName, &saved) {
		resumed = 1 + slices.IndexFunc(l.jobs, func(j *job) bool { return j.id == saved.Job })
	}
	if slices.ContainsFunc(l.jobs[:resumed], func(j *job) bool { return !j.done }) {
		resumed = 0
	}
	for _, j := range l.jobs[resumed:] {
		j.done = false
	}
	if resumed == 0 {
		return nil
	}
	return h.restore(saved)
}

// finish records that a job is done, with h, which may be nil, as the job left it.
func (l *layout) finish(j *job, h *history) error {
	if err := j.out.Finish(); err != nil || !l.out.Folder {
		return err
	}
	if err := l.save(j.id+tallySuffix, j.tally); err != nil {
		return err
	}
	if j.done = true; h == nil || !h.unsaved {
		return nil
	}
	h.unsaved = false
	return l.save(checkpointName, h.checkpoint(j.id))
}

func (l *layout) save(name string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return renameio.WriteFile(l.out.At(name), data.Bytes(), 0o666, renameio.WithTempDir(l.out.Dir))
}

// load reports whether it could read a value. If not, the work is done again.
func (l *layout) load(name string, value any) bool {
	data, err := os.ReadFile(l.out.At(name))
	return err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(value) == nil
}

func (l *layout) finished() (jobs int) {
	for _, j := range l.jobs {
		if j.done {
			jobs++
		}
	}
	return jobs
}

// publish moves every draft into place. Rejects go first, so that no output is
// seen without its own, or beside those of an earlier run.
func (l *layout) publish() error {
	for _, j := range l.jobs {
		for _, d := range j.rejects {
			settle := d.Withdraw
			if d.Staged() {
				settle = d.Publish
			}
			if err := settle(); err != nil {
				return err
			}
		}
		if err := j.out.Publish(); err != nil {
			return err
		}
	}
	l.published = true
	return nil
}

// close releases the stages, and keeps them if there is work to resume.
func (l *layout) close() {
	keep := !l.published && l.finished() > 0
	l.rejects.Release(keep)
	l.out.Release(keep)
}
