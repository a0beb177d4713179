// Clone pastes part of one picture into another without a seam, and can give it
// the other's contrast and colours by learning a map between their gradients.
// See README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

type options struct {
	source, mask, target, at, method, out string
	seed                                  uint64
}

func main() {
	if command().Execute() != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:          "clone --source F --mask F --target F --at X,Y --method M --out F",
		Short:        "Paste part of one picture into another without a seam",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.source, "source", "", "the PNG or JPEG `file` to copy from")
	flags.StringVar(&o.mask, "mask", "", "a `file` of the source's size, white where to copy")
	flags.StringVar(&o.target, "target", "", "the PNG or JPEG `file` to paste into")
	flags.StringVar(&o.at, "at", "0,0", "`X,Y` of the source's top left corner in the target; may be negative")
	flags.StringVar(&o.method, "method", "kernel", "poisson keeps the source's gradients; linear and kernel map them onto the target's")
	flags.StringVar(&o.out, "out", "", "the .png or .jpg `file` to write")
	flags.Uint64Var(&o.seed, "seed", 1, "seed for sampling gradients")
	for _, name := range []string{"source", "mask", "target", "out"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

func (o options) run(ctx context.Context) error {
	joint, known := methods[strings.ToLower(o.method)]
	if !known {
		return fmt.Errorf("--method %q: choose poisson, linear or kernel", o.method)
	}
	offset, err := parsePoint(o.at)
	if err != nil {
		return err
	}
	encode, err := encoderFor(o.out)
	if err != nil {
		return err
	}
	source, sourceErr := readImage(o.source)
	mask, maskErr := readImage(o.mask)
	target, targetErr := readImage(o.target)
	if err := errors.Join(sourceErr, maskErr, targetErr); err != nil {
		return err
	}
	s, err := newSelection(mask, source.Bounds(), target.Bounds(), offset)
	if err != nil {
		return err
	}
	result := newPicture(target)
	if err := clone(ctx, newPicture(source), result, s, joint, rand.New(rand.NewPCG(o.seed, 0))); err != nil {
		return err
	}
	return encode.write(o.out, result.Image)
}

func parsePoint(text string) (image.Point, error) {
	first, second, _ := strings.Cut(text, ",")
	x, xErr := strconv.Atoi(strings.TrimSpace(first))
	y, yErr := strconv.Atoi(strings.TrimSpace(second))
	if xErr != nil || yErr != nil {
		return image.Point{}, fmt.Errorf("--at %q: give two whole numbers of pixels, as in 40,-25", text)
	}
	return image.Pt(x, y), nil
}
