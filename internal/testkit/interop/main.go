// Command interop is the Go half of check.py. It sends each file of a folder
// down every route through the codec, and leaves the results for pyarrow to judge.
//
// A column named x, if there is one, is the feature, and is doubled. A route
// that fails leaves its error in place of its result.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/otstream/otstream/codec"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: interop IN OUT")
	}
	files, err := os.ReadDir(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		in := filepath.Join(os.Args[1], file.Name())
		for _, route := range []string{"message", "parts", "arrow", "arrows", "parquet", "csv", "jsonl", "npy"} {
			out := filepath.Join(os.Args[2], file.Name()+"."+route)
			if err := follow(route, in, out); err != nil {
				if err := os.WriteFile(out+".error", []byte(err.Error()), 0o600); err != nil {
					log.Fatal(err)
				}
			}
		}
	}
}

func follow(route, in, out string) error {
	if route == "message" || route == "parts" {
		return asMessage(in, out, route == "parts")
	}
	reader, err := codec.OpenFile(in)
	if err != nil {
		return err
	}
	defer reader.Close()
	writer, err := codec.CreateFile(out)
	if err != nil {
		return err
	}
	defer writer.Abort()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Commit()
		}
		if err == nil {
			batch, err = mapRows(batch)
		}
		if err == nil {
			err = writer.Write(batch)
		}
		if err != nil {
			return err
		}
	}
}

// asMessage writes the parts of the output, numbered.
func asMessage(in, out string, cut bool) error {
	value, err := os.ReadFile(in)
	if err != nil {
		return err
	}
	batch, err := codec.DecodeMessage(value, codec.DefaultLimits())
	if err != nil {
		return err
	}
	if batch, err = mapRows(batch); err != nil {
		return err
	}
	parts, err := batch.Encode(math.MaxInt)
	if err == nil && cut {
		const enough = 20
		for limit := len(parts[0]) * 9 / 10; len(parts) < enough; limit = limit * 9 / 10 {
			smaller, err := batch.Encode(limit)
			if err != nil {
				break
			}
			parts = smaller
		}
	}
	for i, part := range parts {
		err = errors.Join(err, os.WriteFile(fmt.Sprintf("%s.%06d", out, i), part, 0o600))
	}
	return err
}

// mapRows maps x to 2x.
func mapRows(batch *codec.Batch) (*codec.Batch, error) {
	columns := batch.Columns()
	features := codec.Features(slices.DeleteFunc(columns, func(c codec.Column) bool { return c.Name != "x" }))
	if len(features) == 0 {
		return batch, nil
	}
	e, err := batch.Extract(features, "", codec.MissingDead, nil)
	if err != nil {
		return nil, err
	}
	if e.X != nil {
		e.X.Scale(2, e.X)
	}
	out, _, err := e.Output(e.X)
	return out, err
}
