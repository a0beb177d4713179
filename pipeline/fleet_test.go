package pipeline

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/fleet/cluster"
	"github.com/otstream/otstream/internal/fleet/state"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// nextVersions sends a message to each partition and returns what mapped them.
func (r *rig) nextVersions() map[string]int {
	from := len(r.truth)
	r.sendSource(r.cfg.Topics.Partitions, 64)
	return versionsFrom(r.awaitRows(from), from)
}

func (r *rig) current() string { return state.Get(r.view(), state.CurrentKey).Body.Version }

func (r *rig) awaitNewModel() {
	r.Helper()
	old := r.current()
	r.eventually("a new model is published", func() bool { r.nextVersions(); return r.current() != old })
}

func TestPinRollsBackAndOutlivesRetention(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.ModelRetention = 2 * time.Second })
	r.start()
	r.warm()
	pinned := must(r.fleet().Pin(t.Context(), "current"))
	r.awaitNewModel()
	passing := r.current()
	r.awaitNewModel()
	r.settle()
	r.eventually("only the pinned and the current model are kept", func() bool {
		kept := must(r.fleet().Models(t.Context()))
		return len(kept) == 2 && kept[0].Version == pinned && kept[0].Pinned && kept[1].Current
	})
	if _, err := r.fleet().Pin(t.Context(), passing); err == nil || !strings.Contains(err.Error(), "no model") {
		t.Errorf("pinning a deleted model gave %v", err)
	}
	if versions := r.nextVersions(); versions[pinned] != 4 {
		t.Errorf("under a pin on %s, records came from %v", pinned, versions)
	}
	r.check(r.fleet().Unpin(t.Context()))
	r.eventually("no worker uses the old model", func() bool { return r.nextVersions()[pinned] == 0 })
}

func TestTheRefitterKeepsACatalogueOfModels(t *testing.T) {
	r := newRig(t, onePartition, func(c *config.Config) { c.ModelRetention = time.Second })
	must(cluster.Archive{Client: r.client, Topic: r.cfg.Topics.Models}.Put(t.Context(), "large", make([]byte, 3<<20)))
	r.start()
	r.eventually("there is a catalogue", func() bool { return state.Get(r.view(), state.CatalogueKey).Found() })
	if kept := must(r.fleet().Models(t.Context())); len(kept) != 1 || kept[0].Bytes != 3<<20 || time.Since(kept[0].Published) > patience {
		t.Errorf("the list is %+v", kept)
	}
}

func TestResetTargetReplacesTheReference(t *testing.T) {
	r := newRig(t)
	r.warm()
	r.check(r.fleet().ResetTarget(t.Context()))
	if versions := r.nextVersions(); versions[r.current()] != 4 {
		t.Errorf("with no reference, records came from %v, want the old model", versions)
	}
	moved := r.clean(600)
	moved.Apply(func(_, _ int, v float64) float64 { return v - 100 }, moved)
	r.publish(r.cfg.Topics.Target, 0, kafkaio.Record{Value: samples.Message(moved)})
	r.eventually("rows are mapped onto the new target alone", func() bool {
		from := len(r.truth)
		r.sendSource(4, 64)
		miss := r.errorFrom(r.awaitRows(from), from, len(r.truth))
		return 99 < miss && miss < 101
	})
}

func TestStateThatDoesNotFitIsRefusedUntilReset(t *testing.T) {
	r := newRig(t)
	r.warm()()
	changes := map[string]func(*config.Config){
		"reset --target": func(c *config.Config) { c.Features.Ignore = []string{"y"} },
		"with label":     func(c *config.Config) { c.Label = "class" },
		"reset --source": func(c *config.Config) { c.Learn.Map = "kernel" },
	}
	for want, change := range changes {
		r.refused(change, want)
	}
	r.check(r.fleet().ResetSource(t.Context()))
	if r.admitted() != 0 {
		t.Errorf("%d rows are remembered after a reset", r.admitted())
	}
	r.start(changes["reset --source"])
	r.awaitNewModel()
	if kind := r.view().Guide().Body.Map; kind != "kernel" {
		t.Errorf("the fleet learns a %s map", kind)
	}
}

func TestAModelFileServesFromTheFirstRecord(t *testing.T) {
	for name, mapOnly := range map[string]bool{"map only": true, "learning": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.Model, c.MapOnly = filepath.Join(t.TempDir(), "model.arrow"), mapOnly })
			x, _ := r.drifted(500)
			r.truth = nil
			o := FitOptions{Source: writeRows(t, x), Target: writeRows(t, r.clean(500)), Out: r.cfg.Model}
			file := must(Fit(t.Context(), r.cfg, o, r.log))
			r.sendSource(40, 64)
			stop := r.start()
			if versions := versionsFrom(r.awaitRows(0), 0); versions[file.Version] != 40 {
				t.Errorf("with no target, records came from %v, want %s", versions, file.Version)
			}
			r.sendTarget(600)
			if !mapOnly {
				r.awaitNewModel()
				return
			}
			r.nextVersions()
			if stop(); r.admitted() > 0 || r.view().Reference().Found() {
				t.Error("a map-only worker learned")
			}
		})
	}
}

func writeRows(t *testing.T, x *mat.Dense) string {
	path := filepath.Join(t.TempDir(), "rows.parquet")
	file := must(codec.CreateFile(path))
	if err := errors.Join(file.Write(must(codec.DecodeMessage(samples.Message(x), codec.DefaultLimits()))), file.Commit()); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTopicsThatWouldLoseStateAreRefused(t *testing.T) {
	t.Parallel()
	cfg := config.Default()
	cfg.Brokers, cfg.Name = kafkatest.Brokers(t), kafkatest.Name(t)
	r := newRigOn(t, cfg.Brokers)
	must(r.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: cfg.Name + ".state", Partitions: 1}))
	must(r.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: cfg.Name + ".models", Partitions: 2, Compact: true}))
	err := Check(t.Context(), cfg, r.log, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "cleanup.policy") || !strings.Contains(err.Error(), "2 partitions") {
		t.Errorf("check gave %v, want both faults", err)
	}
	if err := Run(t.Context(), cfg, r.log); err == nil || !strings.Contains(err.Error(), "cleanup.policy") {
		t.Errorf("run gave %v", err)
	}
}

func TestVersionsAreFoundByTheirStart(t *testing.T) {
	r := newRig(t)
	archive := cluster.Archive{Client: r.client, Topic: r.cfg.Topics.Models}
	for _, version := range []string{"ab12", "ab34", "cd56", "cd78"} {
		must(archive.Put(t.Context(), version, []byte(version)))
	}
	r.check(archive.Delete(t.Context(), map[string]int{"cd56": 0}))
	var found []string
	for _, start := range []string{"ab1", "AB34", "cd", "ab", "cd56", "current", ""} {
		stored, _ := r.fleet().find(t.Context(), start)
		found = append(found, string(stored.File))
	}
	if want := []string{"ab12", "ab34", "cd78", "", "", "", ""}; !slices.Equal(found, want) {
		t.Errorf("found %q, want %q", found, want)
	}
}
