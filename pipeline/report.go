package pipeline

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"regexp"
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
	source string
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
		r.Started, r.ModelFile, r.Dead, d.source = time.Now().UTC(), cfg.Model != "", cfg.Topics.Dead, cfg.Topics.Source
	})
}

func (d *draft) delivered(out *delivery.Outbox) {
	if out.RowsIn+out.Taken == 0 && len(out.DeadLetters) == 0 {
		return
	}
	count := func(t status.Tally, in, good int) status.Tally {
		t.Delivered(time.Now(), in, good)
		t.Newer = t.Newer.Plus(status.Outcomes{Unmapped: int64(out.Passed), Messages: int64(out.Messages), Keyless: int64(out.Keyless), KeyRuns: int64(out.KeyRuns)})
		for _, letter := range out.DeadLetters {
			t.Rejected(letter.Cause, letter.Origin, letter.Text, letter.Rows)
		}
		return t
	}
	d.edit(func(r *status.Report) {
		if out.Topic() == d.source {
			r.Tally = count(r.Tally, out.RowsIn, out.RowsOut)
			return
		}
		others := map[string]status.Tally{} // earlier reports share the old one
		maps.Copy(others, r.Others)
		others[out.Topic()] = count(others[out.Topic()], out.Taken, out.Taken)
		r.Others = others
	})
}

func (d *draft) lost(messages int64) {
	d.edit(func(r *status.Report) {
		r.Tally.Lost = status.Loss{Messages: r.Tally.Lost.Messages + messages, Time: time.Now().UTC().Truncate(time.Second)}
	})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// notLearning notes what keeps the refitter from learning, or with nil that nothing does.
func (d *draft) notLearning(why error) {
	d.edit(func(r *status.Report) { r.NotLearning = errorText(why) })
}

// unreadableTarget notes why the target gives no columns, or with nil that it is not at fault.
func (d *draft) unreadableTarget(why error) {
	d.edit(func(r *status.Report) { r.UnreadableTarget = errorText(why) })
}

func (d *draft) unreadableSource(why error) {
	d.edit(func(r *status.Report) { r.UnreadableSource = why.Error() })
}

var urlCredentials = regexp.MustCompile(`://[^/\s]*@`)

// failed notes the error that stops the worker. Errors quote no secret, but whoever reads the page may not be trusted with one, so it makes sure.
func (d *draft) failed(cfg *config.Config, err error) {
	text := urlCredentials.ReplaceAllString(err.Error(), "://")
	for _, secret := range []string{cfg.SASL.Password, cfg.OAuth.ClientSecret, cfg.Registry.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	d.edit(func(r *status.Report) { r.Failure = text })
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
