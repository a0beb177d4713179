package evaluate

import (
	_ "embed"

	"github.com/otstream/otstream/internal/web/page"
)

const mostPageFeatures, mostPageKeys = 256, 50

//go:embed report.html
var reportHTML string

var reportPage = page.New(reportHTML)

type featureCard struct {
	Feature
	Histograms []histogram // before and after
}

// HTML returns the report as one page, which has no script and loads nothing.
func (r *Report) HTML() ([]byte, error) {
	var cards []featureCard
	for _, f := range r.mostDrifted(mostPageFeatures) {
		cards = append(cards, featureCard{r.Features[f], []histogram{r.picture.histogram(unadapted, f), r.picture.histogram(mapped, f)}})
	}
	var keyCaption string
	var keyTable [][]string
	if r.Keys != nil {
		keyCaption, keyTable = r.Keys.table(mostPageKeys)
	}
	return reportPage.Render(map[string]any{
		"KeyCaption": keyCaption, "KeyHeadings": keyHeadings, "KeyTable": keyTable, "Harmed": r.Keys != nil && r.Keys.Harmed > 0,
		"Report": r, "Headings": headings, "Table": r.table(), "Facts": r.facts(),
		"Scatters": r.picture.scatters(), "Cards": cards, "Caption": r.featureCaption(len(cards)),
	})
}
