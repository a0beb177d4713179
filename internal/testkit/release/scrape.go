//go:build unix

package main

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// get returns a worker's answer on a route.
func (p *process) get(ctx context.Context, route string) (status int, mediaType, body string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+route, nil)
	if err != nil {
		return 0, "", "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	mediaType, _, _ = strings.Cut(response.Header.Get("Content-Type"), ";")
	return response.StatusCode, mediaType, string(text), err
}

// A series is one time series of a metric.
type series struct {
	kind   string
	labels map[string]string
	value  float64 // of a counter or a gauge
}

// metrics holds a worker's series by name.
type metrics map[string][]series

func (p *process) scrape(ctx context.Context) (metrics, error) {
	_, _, body, err := p.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	return parseMetrics(body)
}

func parseMetrics(text string) (metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	all := metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			s := series{strings.ToLower(family.GetType().String()), map[string]string{}, m.GetCounter().GetValue() + m.GetGauge().GetValue()}
			for _, label := range m.GetLabel() {
				s.labels[label.GetName()] = label.GetValue()
			}
			all[name] = append(all[name], s)
		}
	}
	return all, err
}

func (m metrics) sum(name string) (total float64) {
	for _, s := range m[name] {
		total += s.value
	}
	return total
}
