package main

import (
	"bytes"
	"context"
	"fmt"
	"image/color"
	"io"
	"math"
	"math/rand/v2"

	"github.com/google/renameio/v2"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/otstream/otstream/ot"
)

var (
	sourceColour = color.NRGBA{R: 0, G: 114, B: 178, A: 255}
	targetColour = color.NRGBA{R: 240, G: 180, B: 90, A: 255}
	movedColour  = color.NRGBA{R: 0, G: 90, B: 60, A: 255}
	pathColour   = color.NRGBA{A: 45}
)

// face draws points from an outline, two eyes and a smile, and passes them through bend.
func face(rng *rand.Rand, n int, bend func(x, y float64) (float64, float64)) *mat.Dense {
	points := mat.NewDense(n, 2, nil)
	for i := range n {
		var x, y float64
		switch part := i % 8; part {
		case 0, 1:
			x, y = 0.8*float64(part)-0.4, 0.3
		case 2, 3:
			x = rng.Float64() - 0.5
			y = x*x - 0.5
		default:
			y, x = math.Sincos(2 * math.Pi * (float64(i) + 8*rng.Float64()) / float64(n))
		}
		x, y = bend(x+0.03*rng.NormFloat64(), y+0.03*rng.NormFloat64())
		points.SetRow(i, []float64{x, y})
	}
	return points
}

// drawMaps writes a PNG with a row of panels for a linear map and one for a kernel map.
func drawMaps(ctx context.Context, path string, out io.Writer) error {
	rng := rand.New(rand.NewPCG(1, 1))
	straight := func(x, y float64) (float64, float64) { return x, y }
	source, unseen := face(rng, 240, straight), face(rng, 1200, straight)
	target := face(rng, 240, func(x, y float64) (float64, float64) {
		return 3.1 + x*(1.1+0.4*y), 1.1*y + 0.3*x*x
	})
	var panels [][]*plot.Plot
	for _, row := range []struct {
		name string
		ot.Joint
	}{
		{"Linear", ot.Joint{LambdaGamma: 3, LambdaMap: 0.001}},
		{"Kernel", ot.Joint{Kernel: true, LambdaGamma: 3, LambdaMap: 0.01}},
	} {
		fit, err := row.Fit(ctx, ot.Samples{Source: source, Target: target})
		if err != nil {
			return err
		}
		panels = append(panels, []*plot.Plot{
			panel(row.name+": barycentres under the coupling", source, barycentres(fit.Coupling, target), target),
			panel(row.name+": the map, on the same rows", source, apply(fit.Map, source), target),
			panel(row.name+": the map, on rows it has not seen", unseen, apply(fit.Map, unseen), target),
		})
	}
	image := vgimg.New(15*vg.Inch, 6.2*vg.Inch)
	tiles := draw.Tiles{Rows: 2, Cols: 3, PadX: vg.Inch / 4, PadY: vg.Inch / 8, PadTop: vg.Inch / 8}
	for r, row := range plot.Align(panels, tiles, draw.New(image)) {
		for c, canvas := range row {
			panels[r][c].Draw(canvas)
		}
	}
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, png.Bytes(), 0o644); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	fmt.Fprintln(out, "Figure 1 is in", path)
	return nil
}

func panel(title string, source, moved, target *mat.Dense) *plot.Plot {
	p := plot.New()
	p.Title.Text = title
	p.HideAxes()
	p.Legend.Top, p.Legend.Left = true, true
	n, _ := source.Dims()
	for i := 0; i < n; i += n/40 | 1 { // an odd stride visits every part of the face
		p.Add(&plotter.Line{XYs: plotter.XYs{pointOf(source, i), pointOf(moved, i)}, LineStyle: draw.LineStyle{Color: pathColour, Width: 0.5}})
	}
	for _, cloud := range []struct {
		name   string
		rows   *mat.Dense
		colour color.Color
		radius vg.Length
	}{{"source", source, sourceColour, 1.2}, {"target", target, targetColour, 2.5}, {"moved", moved, movedColour, 1.2}} {
		dots := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: cloud.colour, Radius: cloud.radius, Shape: draw.CircleGlyph{}}}
		for i := range cloud.rows.RawMatrix().Rows {
			dots.XYs = append(dots.XYs, pointOf(cloud.rows, i))
		}
		p.Add(dots)
		p.Legend.Add(cloud.name, dots)
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -1.2, 4.5, -1.3, 1.9
	return p
}

func pointOf(m *mat.Dense, i int) plotter.XY { return plotter.XY{X: m.At(i, 0), Y: m.At(i, 1)} }
