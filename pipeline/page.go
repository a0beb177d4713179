package pipeline

import (
	"net/http"
	"time"

	"github.com/otstream/otstream/internal/web/live"
)

// pagePatience is how long the page waits for the brokers, before it shows what they said last.
const pagePatience = 3 * time.Second

// servePage answers with the live page.
func (w *worker) servePage(out http.ResponseWriter, request *http.Request) {
	page, err := live.Page(w.observer.Status(request.Context(), pagePatience), request.URL.Query().Get("span") == "day")
	if err != nil {
		http.Error(out, err.Error(), http.StatusInternalServerError)
		return
	}
	out.Header().Set("Content-Type", "text/html; charset=utf-8")
	out.Header().Set("Cache-Control", "no-store")
	_, _ = out.Write(page) // it fails only if the client has gone
}
