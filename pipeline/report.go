package pipeline

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/delivery"
	"github.com/otstream/otstream/internal/fleet/status"
)

// A draft is the worker's next report, as far as its parts fill that in while they work.
type draft struct {
	mu     sync.Mutex
	report status.Report
}

func (d *draft) edit(change func(*status.Report)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.report)
}

// identify names the worker. Its port is 0 if it serves no HTTP.
func (d *draft) identify(cfg *config.Config, port int) {
	host, _ := os.Hostname() // the rest still tells workers apart
	name := fmt.Sprintf("%s:%d", host, port)
	if port == 0 {
		name = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	d.edit(func(r *status.Report) {
		r.ID, r.Name, r.Group, r.MapOnly = rand.Text()[:10], name, cfg.Group, cfg.MapOnly
	})
}

func (d *draft) delivered(out *delivery.Outbox) {
	if out.RowsIn == 0 && len(out.DeadLetters) == 0 {
		return // as after each poll of the target, which is no sign of a live stream
	}
	d.edit(func(r *status.Report) {
		r.Tally.Delivered(time.Now(), out.RowsIn, out.RowsOut)
		for _, letter := range out.DeadLetters {
			r.Tally.Rejected(letter.Cause, letter.Origin, letter.Text, letter.Rows)
		}
	})
}

func (d *draft) serving(version string, notes map[string]string) {
	d.edit(func(r *status.Report) { r.Model, r.Why = version, cmp.Or(notes["why"], notes["solver"]) })
}

// report completes the draft. It measures nothing, so it is quick.
func (w *worker) report() (r status.Report) {
	w.metrics.draft.edit(func(d *status.Report) { r = *d })
	r.Time, r.NotReady = time.Now(), w.health.reason()
	r.WarmingUp = strings.HasPrefix(r.NotReady, warmingUp)
	if scores := w.metrics.scores; scores != nil {
		s := scores.Score()
		r.Score = status.NewScore(w.cfg.Response != "", s.Rows, s.Unmapped, s.Mapped)
	}
	if w.keys != nil {
		r.Keys = w.keys.report()
	}
	return r
}
