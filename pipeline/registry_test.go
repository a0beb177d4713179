package pipeline

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/otstream/otstream/config"
)

func TestACommandWaitsOutARegistrysFaultButNotItsRefusal(t *testing.T) {
	for _, refusal := range []int{http.StatusUnauthorized, http.StatusConflict} {
		t.Run(strconv.Itoa(refusal), func(t *testing.T) {
			var requests atomic.Int64
			registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader([]int{http.StatusServiceUnavailable, http.StatusTooManyRequests, refusal}[min(requests.Add(1)-1, 2)])
			}))
			defer registry.Close()
			r := newRig(t, func(c *config.Config) { c.Messages.Format, c.Registry.URL = "avro", registry.URL })
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			file := filepath.Join(t.TempDir(), "rows.csv")
			r.check(os.WriteFile(file, []byte("x\n1.5\n"), 0o600))
			r.sendValue(r.cfg.Topics.Mapped, "\x00\x00\x00\x00\x01\x00")
			_, produced := Produce(ctx, r.cfg, ProduceOptions{Topic: r.cfg.Topics.Source, Files: []string{file}, Rows: 1}, r.log)
			_, consumed := Consume(ctx, r.cfg, ConsumeOptions{Topic: r.cfg.Topics.Mapped, Out: "-", OutFormat: "csv", Stdout: io.Discard}, r.log)
			for _, err := range []error{produced, consumed} {
				if err == nil || errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), "status "+strconv.Itoa(refusal)) {
					t.Error(err)
				}
			}
		})
	}
}
