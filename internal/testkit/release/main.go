//go:build unix

// Release checks that the working tree keeps the promises of earlier releases:
// their names still work, what they stored still opens, and their fleets can be
// upgraded while they run. Run it from the module's root. See docs/development.md.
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

// releases lists the commit of every release.
var releases = []string{"1bd2165"}

// A comparison sets one release against the working tree.
type comparison struct {
	old, new build
	dir      string // for the files and logs of one check
}

type check struct {
	name string
	run  func(comparison, context.Context) error
}

func main() {
	sameResults := flag.Bool("same-results", false, "also require the same bytes from seeded runs of fit and map --learn")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatal("release takes no arguments")
	}
	checks := []check{
		{"Go API", comparison.api},
		{"command line", comparison.commandLine},
		{"served names", comparison.served},
		{"model files", comparison.modelFiles},
		{"stored fleet", comparison.storedFleet},
		{"rolling upgrade", comparison.rollingUpgrade},
	}
	if *sameResults {
		checks = append(checks, check{"same results", comparison.sameResults})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, checks)
	stop()
	if err != nil {
		log.Fatal("FAIL: ", err)
	}
	log.Print("PASS")
}

// run goes on after a check has failed, so that one run reports every fault.
func run(ctx context.Context, checks []check) error {
	dir, err := os.MkdirTemp("", "otstream-release-")
	if err != nil {
		return err
	}
	failed := 0
	defer func() {
		if failed == 0 {
			os.RemoveAll(dir)
		}
	}()
	tree, err := compile(ctx, "tree", ".", dir)
	if err != nil {
		return err
	}
	for _, commit := range releases {
		release, err := compileRelease(ctx, commit, dir)
		if err != nil {
			return err
		}
		for _, k := range checks {
			c, began := comparison{release, tree, filepath.Join(dir, commit+" "+k.name)}, time.Now()
			log.Printf("%s: %s", commit, k.name)
			if err = os.Mkdir(c.dir, 0o700); err == nil {
				err = k.run(c, ctx)
			}
			switch {
			case ctx.Err() != nil:
				return errors.New("interrupted")
			case err != nil:
				failed++
				log.Printf("  FAIL\n%v", err)
			default:
				log.Printf("  ok in %.1f s", time.Since(began).Seconds())
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of the checks; their files and logs are in %s", failed, dir)
	}
	return nil
}
