//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// fits holds the flags of each kind of fit that is compared.
var fits = map[string][]string{
	"linear":       nil,
	"labels":       {"--label", "label"},
	"kernel":       {"--map", "kernel"},
	"joint":        {"--method", "joint", "--max-iter", "5"},
	"joint-kernel": {"--method", "joint", "--max-iter", "5", "--map", "kernel"},
}

// tables names a source, a target and the pattern of their features.
type tables struct{ name, source, target, features string }

func (t tables) fit(ctx context.Context, b build, kind, out string) error {
	_, err := b.run(ctx, slices.Concat([]string{"fit", "--source", t.source, "--target", t.target, "--features", t.features, "--out", out}, fits[kind])...)
	return err
}

// addPrinted adds the JSON that a command prints.
func addPrinted(ctx context.Context, b build, v inventory, kind, name string, args ...string) error {
	text, err := b.run(ctx, append(args, "--json")...)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	v.addJSON(kind, name, value)
	return nil
}

// modelFiles has both builds describe and apply the models that the release fits.
func (c comparison) modelFiles(ctx context.Context) error {
	source, target, err := writeTables(c.dir, 400)
	if err != nil {
		return err
	}
	for kind := range fits {
		if err := (tables{"generated", source, target, "x*"}).fit(ctx, c.old, kind, filepath.Join(c.dir, kind+".arrow")); err != nil {
			return err
		}
	}
	return c.compare(func(b build, v inventory) error {
		for kind := range fits {
			model, out := filepath.Join(c.dir, kind+".arrow"), filepath.Join(c.dir, kind+"-"+b.name+".arrow")
			if err := addPrinted(ctx, b, v, "model detail", kind, "model", "show", "--file", model); err != nil {
				return err
			}
			if _, err := b.run(ctx, "map", "--model", model, "--in", source, "--out", out); err != nil {
				return err
			}
			if err := v.addFile("mapped file", kind, out); err != nil {
				return err
			}
		}
		return nil
	}, "model detail", "mapped file")
}

// sameResults has both builds learn from the same rows with the default seed.
func (c comparison) sameResults(ctx context.Context) error {
	source, target, err := writeTables(c.dir, 2000)
	if err != nil {
		return err
	}
	inputs := []tables{{"generated", source, target, "x*"}}
	if data := os.Getenv("OTSTREAM_DATA"); data != "" {
		inputs = append(inputs, tables{"gas", filepath.Join(data, "gas", "batch02.parquet"), filepath.Join(data, "gas", "batch01.parquet"), "f*"})
	} else {
		log.Print("  OTSTREAM_DATA is not set, so gas is left out")
	}
	return c.compare(func(b build, v inventory) error {
		for _, t := range inputs {
			path := func(kind string) string { return filepath.Join(c.dir, t.name+"-"+kind+"-"+b.name+".arrow") }
			for kind := range fits {
				if err := t.fit(ctx, b, kind, path(kind)); err != nil {
					return err
				}
				if err := v.addFile("fitted model", t.name+" "+kind, path(kind)); err != nil {
					return err
				}
			}
			if _, err := b.run(ctx, "map", "--learn", "--in", t.source, "--target", t.target, "--features", t.features, "--out", path("learn")); err != nil {
				return err
			}
			if err := v.addFile("output of map --learn", t.name, path("learn")); err != nil {
				return err
			}
		}
		return nil
	}, "fitted model", "output of map --learn")
}
