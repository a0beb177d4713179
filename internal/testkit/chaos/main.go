//go:build unix

// Chaos runs a fleet of otstream workers on a three-node Apache Kafka, breaks
// things, and checks that no row was lost. With -soak it watches their memory
// instead, and with -crash-loop it times their recovery on the embedded broker.
// docs/results.md has its figures.
//
// It treats the product as a black box: it imports none of its packages, and
// reaches Kafka through another client library. Run it from the module's root.
//
// The checker requires that:
//
//   - every committed input row is in the mapped or the dead topic, whichever it belongs in, and no aborted row is;
//   - first appearances are in order, on the input's partition and with its key and time;
//   - no summary ever written counts more rows than the offsets that it covers;
//   - otstream map, with the model that a record names, gives that record bit for bit, unless its key's map served it;
//   - each stored key has learned from as many rows as it sent;
//   - with -exactly-once, no record is repeated, and a read_committed librdkafka consumer that drops nothing reads those
//     very records;
//   - no worker exits unasked, and SIGTERM ends one with status 0.
//
// Each run ends with a control. It builds a worker that commits before it publishes, kills it while the output is
// stalled, and fails unless the checker then reports lost rows. With -exactly-once the control fences no zombie, each of
// its workers is paused in turn, and the checker must report repeats.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type options struct {
	seed            uint64
	rows, faults    int
	rate, staleness int
	soak            time.Duration
	boundMiB        int
	crashLoops      int
	binary          string
	session         time.Duration // the workers' session_timeout
	port            int           // 0 lets each process pick its own
	dir             string
	keep, keys      bool
	exactlyOnce     bool
}

func main() {
	o := options{session: sessionTimeout}
	flag.Uint64Var(&o.seed, "seed", 1, "fixes the rows, and the order and victims of the faults")
	flag.IntVar(&o.rows, "rows", 1_000_000, "the least number of source rows")
	flag.IntVar(&o.faults, "faults", 50, "the number of faults")
	flag.IntVar(&o.rate, "rate", 500, "source rows a second, beside the bursts")
	flag.IntVar(&o.staleness, "staleness", 10_000, "the workers' max_staleness; a smaller one makes more models, and a slower run; 0 leaves it unset, so that steady rows are not learned")
	flag.BoolVar(&o.keys, "keys", true, "in the run with faults, learn a map for each record key, which half of the messages have")
	flag.BoolVar(&o.exactlyOnce, "exactly-once", false, "in the run with faults, set delivery=exactly_once and allow no repeat; it needs Python with confluent-kafka")
	short := flag.Bool("short", false, "one fault of each kind, on at least 50,000 rows")
	flag.DurationVar(&o.soak, "soak", 0, "in place of faults, watch memory and goroutines for this long")
	flag.IntVar(&o.boundMiB, "bound", 324, "the most resident MiB that a worker may use in a soak; the default is what docs/operations.md allows for three partitions")
	flag.IntVar(&o.crashLoops, "crash-loop", 0, "in place of faults, kill workers in quick succession in this many fleets at once, each on an embedded broker")
	flag.StringVar(&o.binary, "binary", "", "the otstream to test (default: one built from this source)")
	flag.IntVar(&o.port, "port", 29200, "the first of the 40 loopback ports to use")
	flag.StringVar(&o.dir, "dir", "", "where to make the run's folder (default: the temporary folder)")
	flag.BoolVar(&o.keep, "keep", false, "keep the folder, with its logs, even if the run passes")
	flag.Parse()
	if flag.NArg() > 0 || o.rows < 1 || o.faults < 1 || o.rate < 1 || o.staleness < 0 || o.soak != 0 && o.soak < time.Minute {
		log.Print("rows, faults and rate must be positive, staleness is not negative, a soak lasts at least a minute, and there are no arguments")
		os.Exit(2)
	}
	if o.crashLoops < 0 || o.crashLoops > 0 && o.soak > 0 {
		log.Print("crash-loop takes a positive number of fleets, and does not go with soak")
		os.Exit(2)
	}
	o.keys = o.keys && o.soak == 0 && o.crashLoops == 0
	if *short {
		o.rows, o.faults, o.staleness = 50_000, len(faults), min(o.staleness, 2000)
	}
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal("FAIL: ", err)
	}
	fmt.Println("PASS")
}

func run(ctx context.Context, o options) (err error) {
	if o.dir, err = os.MkdirTemp(o.dir, "otstream-chaos-"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nthe logs and the cluster's data are in %s", err, o.dir)
		} else if !o.keep {
			err = os.RemoveAll(o.dir)
		}
	}()
	if o.binary == "" {
		o.binary = filepath.Join(o.dir, "otstream")
		if err := build(ctx, o.binary); err != nil {
			return err
		}
	}
	if o.crashLoops > 0 {
		return runCrashLoops(ctx, o)
	}
	broken, control := filepath.Join(o.dir, "otstream-broken"), commitFirst
	if o.exactlyOnce {
		control = unfenced
	}
	if o.soak == 0 {
		if err := control.build(ctx, broken); err != nil {
			return err
		}
	}
	c := &cluster{dir: filepath.Join(o.dir, "kafka"), port: o.port, awaitsFencing: o.exactlyOnce}
	defer func() { err = errors.Join(err, c.close()) }()
	if err := c.start(ctx, o.soak > 0); err != nil {
		return err
	}
	if o.soak > 0 {
		return runTrial(ctx, o, c, "soak", soak)
	}
	if err := runTrial(ctx, o, c, "chaos", injectFaults); err != nil {
		return err
	}

	log.Print("control: the same checker, on a build that ", control.flaw)
	o.binary, o.keys = broken, false
	switch err := runTrial(ctx, o, c, "control", control.scenario); {
	case errors.Is(err, control.caught):
		fmt.Println("control: caught, as it should be:", err)
		return nil
	case err == nil:
		return errors.New("the checker passed a build that " + control.flaw)
	default:
		return fmt.Errorf("control: %w", err)
	}
}
