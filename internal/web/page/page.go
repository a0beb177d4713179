// Package page is the frame and the drawing that otstream's HTML pages share.
// A page is one document that loads nothing from elsewhere. Its own
// Content-Security-Policy forbids that, and any script that it does not name.
package page

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"strconv"
)

//go:embed frame.html
var frame string

// A Page is a template in the shared frame.
type Page struct{ template *template.Template }

// New parses text that defines the templates "head" and "body", and may add to the "policy". It panics on a fault.
func New(text string) Page {
	framed := template.Must(template.New("frame").Funcs(template.FuncMap{"ends": ends}).Parse(frame))
	return Page{template.Must(framed.Parse(text))}
}

// Render returns the page for some data, all of which stays text.
func (p Page) Render(data any) ([]byte, error) {
	var out bytes.Buffer
	err := p.template.Execute(&out, data)
	return out.Bytes(), err
}

// ends spells the ends of a range, with as many digits as tell them apart.
func ends(from, to float64) []string {
	size := max(math.Abs(from), math.Abs(to))
	digits := 3
	if to > from {
		digits = min(17, max(digits, 2+int(math.Log10(size/(to-from)))))
	}
	if size >= 1e3 && size < 1e6 {
		digits = max(digits, int(math.Log10(size))+1) // no exponent for everyday numbers
	}
	return []string{strconv.FormatFloat(from, 'g', digits, 64), strconv.FormatFloat(to, 'g', digits, 64)}
}

// An Axis spreads the values From to To over a Length.
type Axis struct{ From, To, Length float64 }

// At returns a value's place, which is the middle on an axis of one value.
func (a Axis) At(v float64) float64 {
	if a.To == a.From {
		return a.Length / 2
	}
	return (v - a.From) / (a.To - a.From) * a.Length
}

// A Path is the d attribute of an SVG path.
type Path struct{ commands []byte }

// Dot adds a point, which a round line cap makes visible.
func (p *Path) Dot(x, y float64) { p.commands = fmt.Appendf(p.commands, "M%.1f %.1fh0", x, y) }

// Line draws on to a point, or starts at it.
func (p *Path) Line(x, y float64) {
	if len(p.commands) == 0 {
		p.Dot(x, y)
		return
	}
	p.commands = fmt.Appendf(p.commands, "L%.4g %.3g", x, y)
}

func (p Path) String() string { return string(p.commands) }
