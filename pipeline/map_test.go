package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/jobs/dataset"
)

// A desk is a folder with a target, and a history that drifts away from it.
type desk struct {
	*rig
	dir     string
	history *mat.Dense
	before  *mat.Dense // the history without its drift
}

func newDesk(t *testing.T, rows int) *desk {
	t.Parallel()
	d := &desk{rig: &rig{T: t, cfg: config.Default(), random: rand.New(rand.NewPCG(3, 4))}, dir: t.TempDir()}
	d.cfg.WarmupRows, d.cfg.MaxStaleness, d.cfg.Learn.SplitRows, d.cfg.Learn.HalfLife = 256, 128, 64, 256
	d.cfg.Learn.Pull = 0.01 // so that the summaries' sums matter
	d.write("target.arrows", encode(d.clean(400)))
	d.before, d.history = d.clean(rows), new(mat.Dense)
	d.history.Apply(func(i, j int, v float64) float64 { return v + 2 + float64(i*(j+1))/float64(rows) }, d.before)
	return d
}

func (d *desk) at(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name string, data []byte) {
	d.check(os.MkdirAll(filepath.Dir(d.at(name)), 0o700))
	d.check(os.WriteFile(d.at(name), data, 0o600))
}

// cut writes the history to a folder, in files of some rows, with a gap in each.
func (d *desk) cut(folder string, rows int, gaps bool) {
	for n, total := 0, d.history.RawMatrix().Rows; n*rows < total; n++ {
		part := mat.DenseCopyOf(d.history.Slice(n*rows, min(total, (n+1)*rows), 0, 3))
		if gaps {
			part.Set(1, 1, math.NaN())
		}
		d.write(fmt.Sprintf("%s/day=%d/part.arrows", folder, n), encode(part))
	}
}

func (d *desk) fit(source, model string) string {
	must(Fit(d.Context(), d.cfg, FitOptions{Source: d.at(source), Target: d.at("target.arrows"), Out: d.at(model)}, zap.NewNop()))
	return d.at(model)
}

func (d *desk) run(o MapOptions, in, out string) (MapResult, error) {
	o.In, o.Out = d.at(in), d.at(out)
	return Map(d.Context(), d.cfg, o, zap.NewNop())
}

func (d *desk) values(name string) *mat.Dense {
	table := must(dataset.Open(d.at(name), codec.FileOptions{}))
	defer table.Close()
	return must(dataset.Load(table, testFeatures, "", 1<<20, 0)).X
}

// tree returns all under a folder, hidden or not, with each file's contents.
func (d *desk) tree(folder string) map[string]string {
	files, root := map[string]string{}, os.DirFS(d.at(folder))
	d.check(fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := fs.ReadFile(root, path)
		files[path] = string(data)
		return err
	}))
	return files
}

// interrupt maps a folder of ten files, and fails at the last.
func (d *desk) interrupt(o MapOptions, in, out string) {
	d.Helper()
	last := in + "/day=9/part.arrows"
	good := must(os.ReadFile(d.at(last)))
	d.write(last, good[:len(good)/2])
	if _, err := d.run(o, in, out); err == nil || !strings.Contains(err.Error(), last) {
		d.Fatalf("got %v, want an error that names %s", err, last)
	}
	d.write(last, good)
	if _, err := dataset.Open(d.at(out), codec.FileOptions{}); err == nil {
		d.Fatal("a failed run left output in sight")
	}
}

func TestLearningFollowsADriftThatOneModelCannot(t *testing.T) {
	d := newDesk(t, 4000)
	d.cut("in", 4000, false)
	d.write("start.arrows", encode(mat.DenseCopyOf(d.history.Slice(0, 256, 0, 3))))
	must(d.run(MapOptions{Model: d.fit("start.arrows", "model.arrow")}, "in", "fixed"))
	result := must(d.run(MapOptions{Target: d.at("target.arrows")}, "in", "learned"))
	miss := func(name string) float64 {
		return floats.Distance(d.values(name).RawMatrix().Data, d.before.RawMatrix().Data, 2)
	}
	if fixed, learned := miss("fixed"), miss("learned"); learned > fixed/2 || result.Models < 3 {
		t.Errorf("%d models miss by %.1f, and the first alone by %.1f", result.Models, learned, fixed)
	}
}

func TestLearningSeesNeitherFileBoundariesNorTheFuture(t *testing.T) {
	d := newDesk(t, 900)
	o := MapOptions{Target: d.at("target.arrows")}
	d.cut("whole", 900, false)
	d.cut("days", 70, false) // more than ten, so that the order of names matters
	must(d.run(o, "whole", "whole.arrow"))
	must(d.run(o, "days", "days-mapped"))
	want := d.values("whole.arrow")
	if !mat.Equal(d.values("days-mapped"), want) {
		t.Error("the same rows in other files are mapped differently")
	}

	// Rows 512 to 639 are a block, so its model cannot know of a change at 520.
	later := d.history.Slice(520, 900, 0, 3).(*mat.Dense)
	later.Scale(3, later)
	d.cut("changed", 900, false)
	must(d.run(o, "changed", "changed.arrow"))
	if !mat.Equal(d.values("changed.arrow").Slice(0, 520, 0, 3), want.Slice(0, 520, 0, 3)) {
		t.Error("later rows changed how earlier ones are mapped")
	}
}

func TestAResumedRunGivesTheBytesOfACleanOne(t *testing.T) {
	for _, mode := range []string{"model", "learn"} {
		t.Run(mode, func(t *testing.T) {
			d := newDesk(t, 1000)
			d.cut("in", 100, true)
			o := MapOptions{Target: d.at("target.arrows")}
			if mode == "model" {
				o = MapOptions{Model: d.fit("in", "model.arrow")}
			}
			want := must(d.run(o, "in", "clean/out"))
			d.interrupt(o, "in", "resumed/out")
			got := must(d.run(o, "in", "resumed/out"))
			if got.Resumed == 0 {
				t.Error("nothing was resumed")
			}
			if got.Resumed, got.Rejects = 0, want.Rejects; got != want || want.Rejected != 10 {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if got, want := d.tree("resumed"), d.tree("clean"); !maps.Equal(got, want) {
				t.Errorf("the outputs differ: got %q", slices.Sorted(maps.Keys(got)))
			}
		})
	}
}

func TestNothingIsResumedAcrossAChange(t *testing.T) {
	touch := func(d *desk, pattern string) {
		for _, path := range must(filepath.Glob(d.at(pattern))) {
			d.check(os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		}
	}
	for name, change := range map[string]func(*desk, *MapOptions){
		"model":         func(d *desk, o *MapOptions) { d.fit("in/day=1", filepath.Base(o.Model)) },
		"inverse":       func(_ *desk, o *MapOptions) { o.Inverse = true },
		"marker":        func(_ *desk, o *MapOptions) { o.Read.Missing = []string{"-200"} },
		"format":        func(_ *desk, o *MapOptions) { o.OutFormat = "csv" },
		"missing":       func(d *desk, _ *MapOptions) { d.cfg.Features.Missing = "impute" },
		"inputs":        func(d *desk, _ *MapOptions) { touch(d, "in/*/*") },
		"learn, seed":   func(d *desk, _ *MapOptions) { d.cfg.Learn.Seed++ },
		"learn, target": func(d *desk, _ *MapOptions) { touch(d, "target.arrows") },
		"learn, middle": func(d *desk, _ *MapOptions) { touch(d, "in/day=7/*") },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, 400)
			d.cut("in", 40, true)
			o := MapOptions{Target: d.at("target.arrows")}
			if d.cfg.WarmupRows = 64; !strings.HasPrefix(name, "learn") {
				o = MapOptions{Model: d.fit("in/day=0", "model.arrow")}
			}
			d.cfg.MaxStaleness = 90
			d.interrupt(o, "in", "work/out")
			change(d, &o)
			if result := must(d.run(o, "in", "work/out")); result.Resumed != 0 {
				t.Errorf("%d files were resumed", result.Resumed)
			}
			for path := range d.tree("work") {
				if strings.Contains(path, stageSuffix) {
					t.Errorf("%s was left behind", path)
				}
			}
		})
	}
}

func TestManyBatchesKeepTheirOrder(t *testing.T) {
	d := newDesk(t, 300_000)
	d.history.Set(200_000, 2, math.Inf(1))
	d.write("in.arrows", encode(d.history))
	d.write("start.arrows", encode(mat.DenseCopyOf(d.history.Slice(0, 100, 0, 3))))
	var done, total int64
	o := MapOptions{Model: d.fit("start.arrows", "model.arrow"), Progress: func(now, all int64) { done, total = now, all }}
	result := must(d.run(o, "in.arrows", "out.npy"))
	if !strings.Contains(result.Cause, `in.arrows, row 200000, column "z"`) || result.Rejects != d.at("out.rejects.parquet") || !exists(result.Rejects) {
		t.Errorf("got %+v", result)
	}
	if done != total || total == 0 {
		t.Errorf("progress ended at %d of %d", done, total)
	}
	x := d.values("in.arrows")
	want := mat.DenseCopyOf(x)
	must(readModel(o.Model)).model.Map.ApplyTo(want, x)
	table := must(dataset.Open(d.at("out.npy"), codec.FileOptions{}))
	if !mat.Equal(must(dataset.Load(table, codec.Features{{Name: "features", Width: 3}}, "", 1<<20, 0)).X, want) {
		t.Error("the rows are not those of the model, in order")
	}

	// An interrupted run leaves the earlier output, and nothing else.
	before := d.tree(".")
	ctx, cancel := context.WithCancel(t.Context())
	o.In, o.Out, o.Inverse, o.Progress = d.at("in.arrows"), d.at("out.npy"), true, func(int64, int64) { cancel() }
	if _, err := Map(ctx, d.cfg, o, zap.NewNop()); !errors.Is(err, context.Canceled) || !maps.Equal(d.tree("."), before) {
		t.Errorf("got %v, and %q", err, slices.Sorted(maps.Keys(d.tree("."))))
	}
}

func TestTwoRunsCannotWriteOneOutput(t *testing.T) {
	d := newDesk(t, 100)
	d.cut("in", 100, false)
	other := newStage(d.at("out"), true)
	d.check(other.hold())
	defer other.release(false)
	_, err := d.run(MapOptions{Model: d.fit("in", "model.arrow")}, "in", "out")
	if err == nil || !strings.Contains(err.Error(), "another run") || !exists(other.dir) {
		t.Errorf("got %v", err)
	}
}

// The file spans row groups, so later batches get the memory of earlier ones.
func TestALargeParquetFileKeepsEveryRowItsOwn(t *testing.T) {
	const rows = 700_000
	d := newDesk(t, 400)
	d.cut("early", 400, false)
	model, x, other := d.fit("early", "model.arrow"), d.clean(rows), d.clean(rows)
	passing := codec.Features{{Name: "passing"}}
	batch := must(codec.DecodeMessage(encode(x, codec.Values{Name: "passing", Data: mat.Col(nil, 0, other)}), codec.Limits{}))
	in := must(codec.CreateFile(d.at("in.parquet")))
	d.check(errors.Join(in.Write(batch), in.Commit()))
	must(d.run(MapOptions{Model: model}, "in.parquet", "out.parquet"))

	must(readModel(model)).model.Map.ApplyTo(x, x)
	var passed []float64
	for out, err := range must(dataset.Open(d.at("out.parquet"), codec.FileOptions{})).Batches() {
		passed = append(passed, must(must(out, err).Extract(passing, "", "", nil)).X.RawMatrix().Data...)
	}
	if !mat.Equal(d.values("out.parquet"), x) || !slices.Equal(passed, mat.Col(nil, 0, other)) {
		t.Error("some rows are not their own")
	}
}
