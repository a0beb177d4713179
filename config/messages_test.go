package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestRegistrySettingsAreCheckedWithoutShowingSecrets(t *testing.T) {
	for pairs, want := range map[string]string{
		"messages.format=avro registry.url=https://a,http://b:1 registry.token_file=f": "<nil>",
		"messages.format=avro":                           "registry.url: is needed",
		"registry.url=me:hush@host":                      "registry.url: is not of the form",
		"registry.url=http://a registry.token=hush":      "set OTSTREAM_REGISTRY_TOKEN or registry.token_file",
		"registry.url=http://a registry.password=hush":   "set OTSTREAM_REGISTRY_PASSWORD",
		"registry.url=http://a registry.username=me":     "registry.password_file: set either",
		"registry.url=http://a registry.password_file=f": "registry.username: is needed",
	} {
		var from Sources
		for pair := range strings.FieldsSeq(pairs) {
			key, value, _ := strings.Cut(pair, "=")
			from.Flags = append(from.Flags, Setting{Key: key, Value: value})
		}
		if _, err := Load(from); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%s gave %v", pairs, err)
		}
	}
}
