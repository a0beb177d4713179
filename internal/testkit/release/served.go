//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	routeInHelp    = regexp.MustCompile(` (/\w+)`)
	firstCell      = regexp.MustCompile("(?m)^\\| (`otstream[-_][^|]*)")
	headerOrMetric = regexp.MustCompile(`(otstream[-_][\w-]+)`)
)

// served runs a fleet of each build, and compares its topics, headers, routes and metrics.
func (c comparison) served(ctx context.Context) error {
	// A server cannot list its routes, so both are asked for those that the release's help names.
	help, err := c.old.run(ctx, "run", "--help")
	routes := matches(routeInHelp, help)
	if err != nil || len(routes) == 0 {
		return errors.Join(err, errors.New("the release's help names no route"))
	}
	return c.compare(func(b build, v inventory) error {
		err := c.withFleet(ctx, b, func(ctx context.Context, f *fleet) error { return addServed(ctx, f, b, v, append(routes, "/")) })
		if err == nil && b == c.old {
			err = showsDocumented(v, b.source)
		}
		return err
	}, "topic", "header", "route", "metric")
}

func addServed(ctx context.Context, f *fleet, b build, v inventory, routes []string) error {
	worker, err := f.begin(ctx, b)
	if err != nil {
		return err
	}
	if _, err := b.run(ctx, f.call("backfill", "--model", "current")...); err != nil {
		return err
	}
	for _, route := range routes {
		status, mediaType, _, err := worker.get(ctx, route)
		if err != nil {
			return err
		}
		v.add("route", "%s answers %d with %s", route, status, mediaType)
		// A refit withdraws some series for an instant, so one scrape is not enough.
		m, err := worker.scrape(ctx)
		if err != nil {
			return err
		}
		addMetrics(v, m)
	}
	all, err := f.records(ctx)
	for name, records := range all {
		v.add("topic", "%s", name)
		for _, r := range records {
			for _, header := range r.Headers {
				v.add("header", "%s on %s", header.Key, name)
			}
		}
	}
	return err
}

// addMetrics adds each metric with its type, and each label with its values,
// which alerts select by. Those of a version differ from run to run.
func addMetrics(v inventory, m metrics) {
	for name, all := range m {
		for _, s := range all {
			v.add("metric", "%s as a %s", name, s.kind)
			for label, value := range s.labels {
				if label == "version" {
					value = "*"
				}
				v.add("metric", "%s with %s=%s", name, label, value)
			}
		}
	}
}

// showsDocumented fails if the run was too tame to bring out a header or a
// metric that the release's docs list in a table.
func showsDocumented(v inventory, source string) error {
	shown := map[string]bool{}
	for _, kind := range []string{"header", "metric"} {
		for item := range v[kind] {
			shown[strings.Fields(item)[0]] = true
		}
	}
	var faults []error
	for _, page := range []string{"messages.md", "metrics.md"} {
		text, err := os.ReadFile(filepath.Join(source, "docs", page))
		names := matches(headerOrMetric, strings.Join(matches(firstCell, string(text)), " "))
		if len(names) == 0 {
			faults = append(faults, err, fmt.Errorf("%s lists no header or metric", page))
		}
		for _, name := range names {
			if !shown[name] {
				faults = append(faults, fmt.Errorf("%s lists %s, which the check's input did not bring out", page, name))
			}
		}
	}
	return errors.Join(faults...)
}
