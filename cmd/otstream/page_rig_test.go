package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/otstream/otstream/codec"
	"github.com/otstream/otstream/internal/fleet/status"
	"github.com/otstream/otstream/internal/kafka/kafkaio"
	"github.com/otstream/otstream/internal/testkit/browsertest"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

var (
	inBrowser = flag.Bool("browser", false, "run the live page's tests, which take a minute or two")
	shots     = flag.String("shots", "", "a `folder` for their screenshots")
)

const (
	laptop, phone  = 1280, 360
	pagePartitions = 4
	// awkward is the name of a column and of a device.
	awkward = browsertest.Script + ` & "温度" حرارة`
)

var sensors = []string{"flow", "pressure", awkward, "humidity"}

// A watchedFleet has workers that are processes, and a browser.
type watchedFleet struct {
	*testing.T
	browser *browsertest.Browser
	brokers []string
	name    string
	client  *kafkaio.Client
	random  *rand.Rand
	// url is that of the worker whose page is open.
	url string
}

func watchFleet(t *testing.T, brokers func(testing.TB) []string) *watchedFleet {
	if !*inBrowser {
		t.Skip("the live page's tests need -browser")
	}
	t.Parallel()
	f := &watchedFleet{T: t, browser: browsertest.Start(t), brokers: brokers(t), random: rand.New(rand.NewPCG(1, 2))}
	name := kafkatest.Name(t)
	f.name = "plant" + name[strings.LastIndex(name, "-"):]
	f.client = must(kafkaio.Dial(t.Context(), kafkaio.Options{Brokers: f.brokers}))
	t.Cleanup(f.client.Close)
	for _, topic := range []string{".source", ".target"} {
		must(f.client.Ensure(t.Context(), kafkaio.TopicSpec{Name: f.name + topic, Partitions: pagePartitions}))
	}
	return f
}

func (f *watchedFleet) args(args ...string) []string {
	return append(args, "--brokers", strings.Join(f.brokers, ","), "--name", f.name)
}

// otstream returns a command's output, whether or not it fails.
func (f *watchedFleet) otstream(args ...string) string {
	var out strings.Builder
	execute(f.Context(), f.args(args...), &out, f.Output())
	return out.String()
}

func (f *watchedFleet) status() (s status.Status) {
	_ = json.Unmarshal([]byte(f.otstream("status", "--json")), &s) // a fleet that does not exist yet has no code
	return s
}

func (f *watchedFleet) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting until %s:\n%s", what, f.otstream("status"))
		}
	}
}

// start runs a worker until the test ends, and returns its address.
func (f *watchedFleet) start(args ...string) (process *os.Process, url string) {
	log := must(os.CreateTemp(f.TempDir(), "log"))
	defer log.Close()
	worker := exec.CommandContext(f.Context(), "otstream", f.args(append([]string{"run", "--http", "0"}, args...)...)...)
	worker.Stderr = log
	if err := worker.Start(); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = worker.Wait() }) // it reports the kill
	f.eventually("the worker serves", func() bool {
		found := regexp.MustCompile(`"address": "(.*?)"`).FindSubmatch(must(os.ReadFile(log.Name())))
		if found != nil {
			url = "http://" + string(found[1])
		}
		return found != nil
	})
	return worker.Process, url
}

func (f *watchedFleet) open(url string) {
	f.url = url
	f.browser.Open(url)
}

// rows draws labelled rows of two classes. Each sensor with an offset reads that much too high, and those named by lacks are left out.
func (f *watchedFleet) rows(n int, device string, offsets map[string]float64, lacks string) kafkaio.Record {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = []string{"idle", awkward}[f.random.IntN(2)]
	}
	columns := []codec.Values{{Name: "label", Data: labels}}
	for j, name := range sensors {
		values := make([]float64, n)
		for i := range values {
			if values[i] = 20 + offsets[name] + f.random.NormFloat64(); labels[i] == "idle" {
				values[i] += float64(1 + j%2*2)
			}
		}
		if name != lacks {
			columns = append(columns, codec.Values{Name: name, Data: values})
		}
	}
	return kafkaio.Record{Key: []byte(device), Value: must(must(codec.NewBatch(columns...)).Encode(1 << 19))[0]}
}

func (f *watchedFleet) publish(topic string, partition int, records ...kafkaio.Record) {
	f.Helper()
	if err := f.client.Publish(f.Context(), f.name+topic, partition, records); err != nil {
		f.Fatal(err)
	}
}

func (f *watchedFleet) sendTarget() { f.publish(".target", 0, f.rows(2000, "", nil, "")) }

// sendSource gives each partition a message of 300 rows, whose flow reads high.
func (f *watchedFleet) sendSource() {
	for p := range pagePartitions {
		f.publish(".source", p, f.rows(300, "", map[string]float64{"flow": 5}, ""))
	}
}

// sendUntil keeps rows coming.
func (f *watchedFleet) sendUntil(what string, send func(), holds func(status.Status) bool) {
	f.Helper()
	f.eventually(what, func() bool { send(); return holds(f.status()) })
}

func driftPoints(s status.Status) int {
	if s.Drift == nil {
		return 0
	}
	return len(s.Drift.AfterHistory)
}

func (f *watchedFleet) readyz() (code int, text string) {
	response, err := http.Get(f.url + "/readyz?verbose")
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// requireAgreement waits until the open page, which is not reloaded, `status` and /readyz have one sentence
// and one next step, which together match a pattern.
func (f *watchedFleet) requireAgreement(code string, readyCode int, pattern string) {
	f.Helper()
	f.browser.Await(fmt.Sprintf(`document.getElementById("condition").dataset.code == %q`, code))
	var lines string
	// `status` cannot know when the brokers stopped answering before it ran.
	plain := func(text string) string {
		return regexp.MustCompile("`| This worker last heard them at .*").ReplaceAllString(text, "")
	}
	f.eventually("the three agree on "+code, func() bool {
		lines = plain(f.browser.Eval(`[...document.querySelectorAll("#condition p")].map(p => p.textContent + "\n").join("")`))
		answered, text := f.readyz()
		return answered == readyCode && strings.HasPrefix(plain(text), lines) && strings.HasPrefix(plain(f.otstream("status")), lines)
	})
	if !regexp.MustCompile("(?s)" + pattern).MatchString(lines) {
		f.Errorf("%q does not match %s", lines, pattern)
	}
}

// requireBrokersLag compares the page's and the command's with what another Kafka client works out.
func (f *watchedFleet) requireBrokersLag(want int64) {
	f.Helper()
	client := must(kgo.NewClient(kgo.SeedBrokers(f.brokers...)))
	defer client.Close()
	f.eventually(fmt.Sprint("the lag is ", want), func() bool {
		brokers := must(kadm.NewClient(client).Lag(f.Context(), f.name))[f.name].Lag.Total()
		return brokers == want && f.status().Lag.Messages == want
	})
	f.browser.Await(fmt.Sprintf(`document.getElementById("lag").textContent.startsWith("%d message")`, want))
}

func (f *watchedFleet) requireText(parts ...string) {
	f.Helper()
	for _, part := range parts {
		f.browser.Await(fmt.Sprintf("document.body.innerText.includes(%s)", must(json.Marshal(part))))
	}
}

// look checks the page at both widths, and saves pictures of it if asked to.
func (f *watchedFleet) look(name string) {
	f.Helper()
	const leastPixels = 12
	for _, screen := range []struct {
		name, scheme string
		width        int
	}{{"laptop", "light", laptop}, {"phone", "dark", phone}} {
		f.browser.Show(screen.width, screen.scheme)
		for fault, expression := range map[string]string{
			"scrolls sideways": `[document.documentElement, ...document.querySelectorAll(".wide")].some(e => e.scrollWidth > e.clientWidth)`,
			"has small text":   fmt.Sprintf(`[...document.querySelectorAll("main *")].some(e => e.textContent && (e.closest("svg") || parseFloat(getComputedStyle(e).fontSize) < %d))`, leastPixels),
			"took in markup":   `document.scripts.length != 1`,
			"loaded a file":    `performance.getEntriesByType("resource").some(r => r.name != location.href)`,
		} {
			if f.browser.Eval(expression) != "false" {
				f.Errorf("%s on a %s %s", name, screen.name, fault)
			}
		}
		if *shots != "" {
			f.browser.Screenshot(filepath.Join(*shots, name+"-"+screen.name+".png"))
		}
	}
}
