package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/jobs/dataset"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"otstream": main}) }

func TestScripts(t *testing.T) {
	brokers := strings.Join(kafkatest.Brokers(t), ",")
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Setenv("BROKERS", brokers)
			e.Setenv("NAME", kafkatest.Name(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"rows": rowsCommand, "near": nearCommand, "status": statusCommand, "until": untilCommand},
	})
}

func number(ts *testscript.TestScript, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	ts.Check(err)
	return value
}

// rows FILE SEED COUNT GAIN OFFSET [holes] writes three labelled clusters in
// columns a and b, drifted by a gain and an offset.
func rowsCommand(ts *testscript.TestScript, _ bool, args []string) {
	batch := clusters(uint64(number(ts, args[1])), int(number(ts, args[2])), number(ts, args[3]), number(ts, args[4]), len(args) > 5)
	file, err := codec.CreateFile(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(errors.Join(file.Write(batch), file.Commit()))
}

func clusters(seed uint64, rows int, gain, offset float64, holes bool) *codec.Batch {
	random := rand.New(rand.NewPCG(seed, 0))
	var a, b []float64
	var labels, ids []string
	for i := range rows {
		class := i % 3
		a = append(a, gain*(4*float64(class)+0.3*random.NormFloat64())+offset)
		b = append(b, gain*(3*float64(class%2)+0.3*random.NormFloat64())+offset)
		labels, ids = append(labels, fmt.Sprint("class ", class)), append(ids, fmt.Sprint(seed, "-", i))
		if holes && i%10 == 5 {
			b[i] = math.NaN()
		}
	}
	batch, err := codec.NewBatch(codec.Values{Name: "id", Data: ids}, codec.Values{Name: "a", Data: a}, codec.Values{Name: "b", Data: b}, codec.Values{Name: "label", Data: labels})
	if err != nil {
		panic(err)
	}
	return batch
}

// near FILE FILE TOLERANCE compares columns a and b by their root mean square difference.
func nearCommand(ts *testscript.TestScript, negated bool, args []string) {
	load := func(name string) *mat.Dense {
		table, err := dataset.Open(ts.MkAbs(name), codec.FileOptions{})
		ts.Check(err)
		defer table.Close()
		sample, err := dataset.Load(table, codec.Features{{Name: "a"}, {Name: "b"}}, "", 1<<20, 0)
		ts.Check(err)
		return sample.X
	}
	x := load(args[0])
	x.Sub(x, load(args[1]))
	if rms := x.Norm(2) / math.Sqrt(float64(len(x.RawMatrix().Data))); (rms <= number(ts, args[2])) == negated {
		ts.Fatalf("the files differ by %g", rms)
	}
}

// status CODE ARG... runs otstream and checks its exit code.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec("otstream", args[1:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// until TEXT ARG... runs otstream until its output holds the text.
func untilCommand(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(90 * time.Second); ts.Exec("otstream", args[1:]...) != nil || !strings.Contains(ts.ReadFile("stdout"), args[0]); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("the output never held %q", args[0])
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot())
}

func TestTheDemoShowsAGain(t *testing.T) {
	var out, errs strings.Builder
	if code := execute(context.Background(), []string{"demo"}, &out, &errs); code != 0 {
		t.Fatalf("exit %d: %s", code, &errs)
	}
	_, total, _ := strings.Cut(out.String(), " all ")
	var unadapted, zScored, mapped float64
	if _, err := fmt.Sscanf(total, "%f%% %f%% %f%%", &unadapted, &zScored, &mapped); err != nil || mapped < 97 {
		t.Errorf("got %v in:\n%s", err, &out)
	}
	// A slow machine may run out of time before the drift is strong.
	if !strings.Contains(out.String(), "Out of time") && (mapped < zScored+5 || zScored < unadapted) {
		t.Errorf("no gain in:\n%s", &out)
	}
}
