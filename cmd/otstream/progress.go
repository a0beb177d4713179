package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/otstream/otstream/internal/jobs/dataset"
)

// withProgress runs work, with a progress bar if standard error is a terminal.
// The bar is gone when it returns.
func (c call) withProgress(title string, work func(dataset.Progress) error) error {
	terminal, ok := c.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		return work(nil)
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription(title),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	err := work(func(done, total int64) { _ = bar.Set64(steps * done / max(1, total)) })
	_ = bar.Clear()
	return err
}
