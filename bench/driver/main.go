// Command driver runs package ot's side of the comparisons. It reads a request
// from each line of standard input, and answers with a line of JSON.
//
// Matrices travel as files of raw numbers, and their reading and writing is not timed.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/mat"

	"github.com/otstream/otstream/ot"
)

// A request times Calls calls. One with a Job first prepares that job, and one
// without repeats the last.
type request struct {
	Job      string
	Calls    int
	Inputs   map[string]stored
	Joint    ot.Joint
	Entropic ot.Entropic
	// Out, if given, is the file for the last call's matrix.
	Out string
}

type reply struct {
	Seconds float64 // of CPU, for each call
	Trace   []float64
	Columns int
}

// stored is a matrix in a file.
type stored struct {
	Path    string
	Columns int
}

func main() {
	if err := serve(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func serve(in io.Reader, out io.Writer) error {
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	var j job
	for {
		var r request
		err := requests.Decode(&r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && r.Job != "" {
			j, err = prepare(r)
		}
		if err != nil {
			return err
		}
		answer, err := j.time(r)
		if err != nil {
			return err
		}
		if err := replies.Encode(answer); err != nil {
			return err
		}
	}
}

func prepare(r request) (job, error) {
	in := inputs{}
	for name, s := range r.Inputs {
		data, err := os.ReadFile(s.Path)
		if err != nil {
			return job{}, err
		}
		values := arrow.Float64Traits.CastFromBytes(data)
		in[name] = mat.NewDense(len(values)/s.Columns, s.Columns, values)
	}
	if build, ok := jobs[r.Job]; ok {
		return build(r, in)
	}
	return job{}, fmt.Errorf("no job is called %q", r.Job)
}

func (j job) time(r request) (answer reply, err error) {
	began := cpuSeconds()
	for range r.Calls {
		if answer.Trace, err = j.call(); err != nil {
			return answer, err
		}
	}
	answer.Seconds = (cpuSeconds() - began) / float64(r.Calls)
	if r.Out == "" {
		return answer, nil
	}
	result := j.result().RawMatrix()
	answer.Columns = result.Cols
	return answer, os.WriteFile(r.Out, arrow.Float64Traits.CastToBytes(result.Data), 0o600)
}

// cpuSeconds counts all threads, and so the garbage collector too.
func cpuSeconds() float64 {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now); err != nil {
		log.Fatal(err)
	}
	return float64(now.Nano()) / 1e9
}
