package mapfiles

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
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/jobs/fit"
	"github.com/otstream/otstream/internal/jobs/output"
	"github.com/otstream/otstream/internal/testkit/samples"
)

// A workspace is a folder with a target, and a history that drifts away from it.
type workspace struct {
	*testing.T
	cfg     config.Config
	random  *rand.Rand
	dir     string
	history *mat.Dense
	before  *mat.Dense // the history without its drift
	keys    []string   // of the history's rows, or nil
}

func newWorkspace(t *testing.T, rows int) *workspace {
	t.Parallel()
	d := &workspace{T: t, cfg: config.Default(), random: rand.New(rand.NewPCG(3, 4)), dir: t.TempDir()}
	d.cfg.WarmupRows, d.cfg.MaxStaleness, d.cfg.Learn.SplitRows, d.cfg.Learn.HalfLife = 256, 128, 64, 256
	d.cfg.Learn.Pull = 0.01 // so that the summaries' sums matter
	d.write("target.arrows", samples.Message(samples.Clean(d.random, 400)))
	d.before, d.history = samples.Clean(d.random, rows), new(mat.Dense)
	d.history.Apply(func(i, j int, v float64) float64 { return v + 2 + float64(i*(j+1))/float64(rows) }, d.before)
	return d
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (d *workspace) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *workspace) at(name string) string { return filepath.Join(d.dir, name) }

func (d *workspace) write(name string, data []byte) {
	d.check(os.MkdirAll(filepath.Dir(d.at(name)), 0o700))
	d.check(os.WriteFile(d.at(name), data, 0o600))
}

// cut writes the history to a folder, in files of some rows, with a gap in each.
func (d *workspace) cut(folder string, rows int, gaps bool) {
	for n, total := 0, d.history.RawMatrix().Rows; n*rows < total; n++ {
		part := mat.DenseCopyOf(d.history.Slice(n*rows, min(total, (n+1)*rows), 0, 3))
		if gaps {
			part.Set(1, 1, math.NaN())
		}
		var others []codec.Values
		if d.keys != nil {
			others = append(others, codec.Values{Name: "device", Data: d.keys[n*rows : min(total, (n+1)*rows)]})
		}
		d.write(fmt.Sprintf("%s/day=%d/part.arrows", folder, n), samples.Message(part, others...))
	}
}

func (d *workspace) fit(source, model string) string {
	must(fit.Run(d.Context(), d.cfg, fit.Options{Source: d.at(source), Target: d.at("target.arrows"), Out: d.at(model)}, zap.NewNop()))
	return d.at(model)
}

func (d *workspace) run(o Options, in, out string) (Result, error) {
	o.In, o.Out = d.at(in), d.at(out)
	return Run(d.Context(), d.cfg, o, zap.NewNop())
}

func (d *workspace) values(name string) *mat.Dense {
	table := must(dataset.Open(d.at(name), codec.FileOptions{}))
	defer table.Close()
	return must(dataset.Load(table, samples.Features, "", 1<<20, 0)).X
}

// tree returns all under a folder, hidden or not, with each file's contents.
func (d *workspace) tree(folder string) map[string]string {
	files, root := map[string]string{}, os.DirFS(d.at(folder))
	d.check(fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		data, _ := fs.ReadFile(root, path)
		files[path] = string(data)
		return err
	}))
	return files
}

// interrupt maps a folder of ten files, and fails at the last.
func (d *workspace) interrupt(o Options, in, out string) {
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
	d := newWorkspace(t, 4000)
	d.cut("in", 4000, false)
	d.write("start.arrows", samples.Message(mat.DenseCopyOf(d.history.Slice(0, 256, 0, 3))))
	must(d.run(Options{Model: d.fit("start.arrows", "model.arrow")}, "in", "fixed"))
	result := must(d.run(Options{Target: d.at("target.arrows")}, "in", "learned"))
	miss := func(name string) float64 {
		return floats.Distance(d.values(name).RawMatrix().Data, d.before.RawMatrix().Data, 2)
	}
	if fixed, learned := miss("fixed"), miss("learned"); learned > fixed/2 || result.Models < 3 {
		t.Errorf("%d models miss by %.1f, and the first alone by %.1f", result.Models, learned, fixed)
	}
}

func TestLearningSeesNeitherFileBoundariesNorTheFuture(t *testing.T) {
	d := newWorkspace(t, 900)
	o := Options{Target: d.at("target.arrows")}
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
			d := newWorkspace(t, 1000)
			d.cut("in", 100, true)
			o := Options{Target: d.at("target.arrows")}
			if mode == "model" {
				o = Options{Model: d.fit("in", "model.arrow")}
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
	touch := func(d *workspace, pattern string) {
		for _, path := range must(filepath.Glob(d.at(pattern))) {
			d.check(os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		}
	}
	for name, change := range map[string]func(*workspace, *Options){
		"model":         func(d *workspace, o *Options) { d.fit("in/day=1", filepath.Base(o.Model)) },
		"inverse":       func(_ *workspace, o *Options) { o.Inverse = true },
		"marker":        func(_ *workspace, o *Options) { o.Read.Missing = []string{"-200"} },
		"format":        func(_ *workspace, o *Options) { o.OutFormat = "csv" },
		"missing":       func(d *workspace, _ *Options) { d.cfg.Features.Missing = "impute" },
		"inputs":        func(d *workspace, _ *Options) { touch(d, "in/*/*") },
		"learn, seed":   func(d *workspace, _ *Options) { d.cfg.Learn.Seed++ },
		"learn, by":     func(d *workspace, _ *Options) { d.cfg.By = "day" },
		"learn, keys":   func(d *workspace, _ *Options) { d.cfg.Keys.Max-- },
		"learn, target": func(d *workspace, _ *Options) { touch(d, "target.arrows") },
		"learn, middle": func(d *workspace, _ *Options) { touch(d, "in/day=7/*") },
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkspace(t, 400)
			d.cut("in", 40, true)
			o := Options{Target: d.at("target.arrows")}
			if d.cfg.WarmupRows = 64; !strings.HasPrefix(name, "learn") {
				o = Options{Model: d.fit("in/day=0", "model.arrow")}
			}
			d.cfg.MaxStaleness = 90
			d.interrupt(o, "in", "work/out")
			change(d, &o)
			if result := must(d.run(o, "in", "work/out")); result.Resumed != 0 {
				t.Errorf("%d files were resumed", result.Resumed)
			}
			for path := range d.tree("work") {
				if strings.Contains(path, output.StageSuffix) {
					t.Errorf("%s was left behind", path)
				}
			}
		})
	}
}

func TestManyBatchesKeepTheirOrder(t *testing.T) {
	d := newWorkspace(t, 300_000)
	d.history.Set(200_000, 2, math.Inf(1))
	d.write("in.arrows", samples.Message(d.history))
	d.write("start.arrows", samples.Message(mat.DenseCopyOf(d.history.Slice(0, 100, 0, 3))))
	var done, total int64
	o := Options{Model: d.fit("start.arrows", "model.arrow"), Progress: func(now, all int64) { done, total = now, all }}
	result := must(d.run(o, "in.arrows", "out.npy"))
	if !strings.Contains(result.Cause, `in.arrows, row 200000, column "z"`) || result.Rejects != d.at("out.rejects.parquet") || !output.Exists(result.Rejects) {
		t.Errorf("got %+v", result)
	}
	if done != total || total == 0 {
		t.Errorf("progress ended at %d of %d", done, total)
	}
	x := d.values("in.arrows")
	want := mat.DenseCopyOf(x)
	must(models.Read(o.Model)).Model.Map.ApplyTo(want, x)
	table := must(dataset.Open(d.at("out.npy"), codec.FileOptions{}))
	if !mat.Equal(must(dataset.Load(table, codec.Features{{Name: "features", Width: 3}}, "", 1<<20, 0)).X, want) {
		t.Error("the rows are not those of the model, in order")
	}

	// An interrupted run leaves the earlier output, and nothing else.
	before := d.tree(".")
	ctx, cancel := context.WithCancel(t.Context())
	o.In, o.Out, o.Inverse, o.Progress = d.at("in.arrows"), d.at("out.npy"), true, func(int64, int64) { cancel() }
	if _, err := Run(ctx, d.cfg, o, zap.NewNop()); !errors.Is(err, context.Canceled) || !maps.Equal(d.tree("."), before) {
		t.Errorf("got %v, and %q", err, slices.Sorted(maps.Keys(d.tree("."))))
	}
}

func TestTwoRunsCannotWriteOneOutput(t *testing.T) {
	d := newWorkspace(t, 100)
	d.cut("in", 100, false)
	other := output.NewStage(d.at("out"), true)
	d.check(other.Hold())
	defer other.Release(false)
	_, err := d.run(Options{Model: d.fit("in", "model.arrow")}, "in", "out")
	if err == nil || !strings.Contains(err.Error(), "another run") || !output.Exists(other.Dir) {
		t.Errorf("got %v", err)
	}
}

// The file spans row groups, so later batches get the memory of earlier ones.
func TestALargeParquetFileKeepsEveryRowItsOwn(t *testing.T) {
	const rows = 700_000
	d := newWorkspace(t, 400)
	d.cut("early", 400, false)
	model, x, other := d.fit("early", "model.arrow"), samples.Clean(d.random, rows), samples.Clean(d.random, rows)
	passing := codec.Features{{Name: "passing"}}
	batch := must(codec.DecodeMessage(samples.Message(x, codec.Values{Name: "passing", Data: mat.Col(nil, 0, other)}), codec.Limits{}))
	in := must(codec.CreateFile(d.at("in.parquet")))
	d.check(errors.Join(in.Write(batch), in.Commit()))
	must(d.run(Options{Model: model}, "in.parquet", "out.parquet"))

	must(models.Read(model)).Model.Map.ApplyTo(x, x)
	var passed []float64
	for out, err := range must(dataset.Open(d.at("out.parquet"), codec.FileOptions{})).Batches() {
		passed = append(passed, must(must(out, err).Extract(passing, "", "", nil)).X.RawMatrix().Data...)
	}
	if !mat.Equal(d.values("out.parquet"), x) || !slices.Equal(passed, mat.Col(nil, 0, other)) {
		t.Error("some rows are not their own")
	}
}
