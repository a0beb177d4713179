package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/otstream/otstream/config"
	"github.com/otstream/otstream/internal/testkit/kafkatest"
)

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type pod struct {
	Containers []struct {
		Args  []string
		Ports []struct {
			Name   string
			Number int `yaml:"containerPort"`
		}
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Mounts    []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct{ Items []struct{ Path string } }
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// readExample returns the example's pod, and the files that its container sees. Those of a secret are empty.
func readExample() (p pod, files map[string]string) {
	configMaps := map[string]map[string]string{}
	for document := range strings.SplitSeq(string(must(os.ReadFile("../../examples/kubernetes/otstream.yaml"))), "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Data     map[string]string
			Spec     struct{ Template struct{ Spec pod } }
		}
		must(0, yaml.Unmarshal([]byte(document), &object))
		switch object.Kind {
		case "ConfigMap":
			configMaps[object.Metadata.Name] = object.Data
		case "Deployment":
			p = object.Spec.Template.Spec
		}
	}
	files, folders := map[string]string{}, map[string]string{}
	for _, mount := range p.Containers[0].Mounts {
		folders[mount.Name] = mount.Path
	}
	for _, volume := range p.Volumes {
		for name, text := range configMaps[volume.ConfigMap.Name] {
			files[path.Join(folders[volume.Name], name)] = text
		}
		for _, item := range volume.Secret.Items {
			files[path.Join(folders[volume.Name], item.Path)] = ""
		}
	}
	return p, files
}

func TestTheKubernetesExampleFitsTheProgram(t *testing.T) {
	p, files := readExample()
	container, dir := p.Containers[0], t.TempDir()
	args, settings := container.Args, filepath.Join(dir, "settings.yaml")
	at := slices.Index(args, "--config") + 1
	must(0, os.WriteFile(settings, []byte(files[args[at]]), 0o600))
	args[at] = settings

	cfg := must(config.Load(config.Sources{File: settings}))
	for _, file := range []string{cfg.TLS.CAFile, cfg.SASL.PasswordFile} {
		if _, mounted := files[file]; !mounted {
			t.Errorf("%q is not mounted", file)
		}
	}
	port := container.Ports[0]
	if cfg.HTTP != fmt.Sprint("0.0.0.0:", port.Number) || container.Liveness.Get.Port != port.Name || container.Readiness.Get.Port != port.Name {
		t.Errorf("the probes do not reach %q through %+v", cfg.HTTP, port)
	}

	for _, local := range []string{
		"brokers=" + kafkatest.Embedded(t).Brokers()[0], "http=127.0.0.1:0", "topics.replicas=1",
		"tls.enabled=false", "tls.ca_file=", "sasl.mechanism=", "sasl.username=", "sasl.password_file=",
	} {
		args = append(args, "--set", local)
	}
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		execute(ctx, args, io.Discard, log)
	}()
	defer func() { stop(); <-stopped }()

	logged := func() string { return string(must(os.ReadFile(log.Name()))) }
	for !strings.Contains(logged(), "joined the group") {
		select {
		case <-stopped:
			t.Fatalf("the worker stopped:\n%s", logged())
		case <-time.After(20 * time.Millisecond):
		}
	}
	address := regexp.MustCompile(`"address":"(.*?)"`).FindStringSubmatch(logged())[1]
	// A worker that waits for rows is alive, and not ready.
	for probe, want := range map[*probe]int{&container.Liveness: http.StatusOK, &container.Readiness: http.StatusServiceUnavailable} {
		response, err := http.Get("http://" + address + probe.Get.Path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s answers %s, want %d", probe.Get.Path, response.Status, want)
		}
	}
}
