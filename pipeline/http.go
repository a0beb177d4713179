package pipeline

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/otstream/otstream/config"
)

// serveHTTP serves the read-only routes, if an address is set, until stop is called.
func (w *worker) serveHTTP() (stop func(), err error) {
	if w.cfg.HTTP == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", config.Listen(w.cfg.HTTP))
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", w.servePage)
	routes.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	routes.HandleFunc("GET /readyz", func(out http.ResponseWriter, _ *http.Request) {
		if reason := w.health.reason(); reason != "" {
			http.Error(out, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ready")
	})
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
