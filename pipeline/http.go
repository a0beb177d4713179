package pipeline

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
)

// probePatience leaves half of the second that Kubernetes gives a probe.
const probePatience = 500 * time.Millisecond

// serveHTTP serves the read-only routes, if an address is set, until stop is called.
func (w *worker) serveHTTP() (stop func(), err error) {
	if w.cfg.HTTP == "" {
		w.metrics.draft.identify(&w.cfg, 0)
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", config.Listen(w.cfg.HTTP))
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	w.metrics.draft.identify(&w.cfg, listener.Addr().(*net.TCPAddr).Port)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", w.servePage)
	routes.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	routes.HandleFunc("GET /readyz", w.serveReadiness)
	routes.Handle("GET /metrics", promhttp.HandlerFor(w.metrics.registry, promhttp.HandlerOpts{}))
	const patience = 10 * time.Second
	server := &http.Server{Handler: routes, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	w.log.Info("serving HTTP", zap.Stringer("address", listener.Addr()))
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it returns only on Close
	return func() {
		server.Close()
		serving.Wait()
	}, nil
}

// serveReadiness answers with "ready", or with one line that says why not. With ?verbose it says how the fleet is doing,
// and then the worker. The code is of the worker alone, so that a probe does not take it down for another's fault.
func (w *worker) serveReadiness(out http.ResponseWriter, request *http.Request) {
	reason := w.health.reason()
	body := cmp.Or(reason, "ready")
	if request.URL.Query().Has("verbose") {
		body = w.observer.Status(request.Context(), probePatience).Lines() + body
	} else if reason != "" {
		body = w.observer.Status(request.Context(), probePatience).WhyNotReady(reason, strings.HasPrefix(reason, warmingUp))
	}
	out.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out.Header().Set("X-Content-Type-Options", "nosniff")
	if reason != "" {
		out.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(out, body)
}
