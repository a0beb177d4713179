package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	channels  = 3
	maxPixels = 128 << 20
)

// picture is an *image.NRGBA or an *image.NRGBA64, whose colours it reads and
// writes on a scale from 0 to 255. It never changes opacity.
type picture struct{ draw.Image }

// newPicture copies an image, without loss if it came from a PNG file.
func newPicture(from image.Image) picture {
	p := picture{image.NewNRGBA(from.Bounds())}
	switch from.(type) {
	case *image.Gray16, *image.RGBA64, *image.NRGBA64:
		p = picture{image.NewNRGBA64(from.Bounds())}
	}
	// draw.Draw would round the colours of translucent pixels.
	for at := range points(from.Bounds()) {
		p.Set(at.X, at.Y, from.At(at.X, at.Y))
	}
	return p
}

func points(r image.Rectangle) iter.Seq[image.Point] {
	return func(yield func(image.Point) bool) {
		for y := r.Min.Y; y < r.Max.Y; y++ {
			for x := r.Min.X; x < r.Max.X; x++ {
				if !yield(image.Pt(x, y)) {
					return
				}
			}
		}
	}
}

// colour returns the red, green and blue of the pixel nearest to a point.
func (p picture) colour(at image.Point) [channels]float64 {
	end := p.Bounds().Max
	x, y := min(max(at.X, 0), end.X-1), min(max(at.Y, 0), end.Y-1)
	if deep, ok := p.Image.(*image.NRGBA64); ok {
		c := deep.NRGBA64At(x, y)
		return [channels]float64{float64(c.R) / 257, float64(c.G) / 257, float64(c.B) / 257}
	}
	c := p.Image.(*image.NRGBA).NRGBAAt(x, y)
	return [channels]float64{float64(c.R), float64(c.G), float64(c.B)}
}

// paint sets a pixel to the nearest colour that the picture can hold.
func (p picture) paint(at image.Point, colour [channels]float64) {
	level := func(c int, scale float64) float64 { return math.Round(min(max(colour[c], 0), 255) * scale) }
	switch to := p.Image.(type) {
	case *image.NRGBA64:
		to.SetNRGBA64(at.X, at.Y, color.NRGBA64{uint16(level(0, 257)), uint16(level(1, 257)), uint16(level(2, 257)), to.NRGBA64At(at.X, at.Y).A})
	case *image.NRGBA:
		to.SetNRGBA(at.X, at.Y, color.NRGBA{uint8(level(0, 1)), uint8(level(1, 1)), uint8(level(2, 1)), to.NRGBAAt(at.X, at.Y).A})
	}
}

// gradient returns the change of each channel on a step right, then on a step down.
func (p picture) gradient(at image.Point) (g [len(axes) * channels]float64) {
	here := p.colour(at)
	for axis, step := range axes {
		for c, next := range p.colour(at.Add(step)) {
			g[axis*channels+c] = next - here[c]
		}
	}
	return g
}

func readImage(path string) (image.Image, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not a PNG or JPEG file: %w", path, err)
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("%s is %d by %d pixels, and the limit is %d in all", path, size.Width, size.Height, maxPixels)
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return decoded, nil
}

type encoder func(io.Writer, image.Image) error

func encoderFor(path string) (encoder, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".png":
		return png.Encode, nil
	case ".jpg", ".jpeg":
		return func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 95}) }, nil
	}
	return nil, fmt.Errorf("--out %s: the name must end in .png, .jpg or .jpeg", path)
}

func (encode encoder) write(path string, m image.Image) error {
	var data bytes.Buffer
	if err := encode(&data, m); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data.Bytes(), 0o644); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
