package main

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"
)

func TestTheComposeFileFitsTheProgram(t *testing.T) {
	var file struct {
		Services struct {
			Kafka  struct{ Environment map[string]string }
			Worker struct{ Command, Ports []string }
		}
	}
	must(0, yaml.Unmarshal([]byte(readAll("compose.yaml")["compose.yaml"]), &file))
	worker := file.Services.Worker
	if err := parseCall(shellquote.Join(worker.Command...)); err != nil {
		t.Fatal(err)
	}
	flags := map[string]string{}
	for i, word := range worker.Command[1:] {
		flags[worker.Command[i]] = word
	}
	if advertised := file.Services.Kafka.Environment["KAFKA_ADVERTISED_LISTENERS"]; !strings.Contains(advertised+",", "://"+flags["--brokers"]+",") {
		t.Errorf("the workers call %s, and Kafka advertises %s", flags["--brokers"], advertised)
	}
	if port, public := strings.CutPrefix(flags["--http"], "0.0.0.0"); !public || !strings.HasSuffix(worker.Ports[0], port) {
		t.Errorf("%s does not reach %s", worker.Ports[0], flags["--http"])
	}
}
