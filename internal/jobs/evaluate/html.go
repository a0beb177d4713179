package evaluate

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/otstream/otstream/internal/web/page"
)

const mostPageFeatures, mostPageRows = 256, 50

//go:embed report.html
var reportHTML string

var reportPage = page.New(reportHTML)

type featureCard struct {
	Name       string
	Figures    []cell      // by treatment
	Histograms []histogram // before and after
}

// HTML returns the report as one page, which has no script and loads nothing.
func (r *Report) HTML() ([]byte, error) {
	var cards []featureCard
	for _, f := range r.mostDrifted(mostPageFeatures) {
		figures := r.Features[f].cells(func(v float64) string { return fmt.Sprintf("%.2f", v) }, slices.Min)
		for k, word := range treatmentWords {
			figures[k].Text += " " + word
		}
		cards = append(cards, featureCard{r.Features[f].Name, figures, []histogram{r.picture.histogram(unadapted, f), r.picture.histogram(mapped, f)}})
	}
	return reportPage.Render(map[string]any{
		"Report": r, "Figures": r.figures(), "Details": r.details(mostPageRows), "Facts": r.facts(),
		"Scatters": r.picture.scatters(), "Cards": cards, "Caption": r.featureCaption(len(cards)),
	})
}
