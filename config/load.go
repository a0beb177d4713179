package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
)

// ErrInvalid matches every error of [Load] and [Config.Validate].
var ErrInvalid = errors.New("invalid configuration")

// Sources are the places that settings come from, weakest first.
type Sources struct {
	// File is a YAML file, or empty.
	File string
	// LookupEnv reads the environment, as os.LookupEnv does. It may be nil.
	LookupEnv func(string) (string, bool)
	// Flags come from the command line. A later one wins.
	Flags []Setting
}

// A Setting gives a key a value.
type Setting struct {
	Key string
	// Value is the text of the value; a list is separated by commas.
	Value string
	// Origin says where it was given, for error messages.
	Origin string
}

// Load reads the settings and validates them. Its error lists every fault, one
// a line, with the key and where it was set.
func Load(from Sources) (Config, error) {
	c := Default()
	l := loader{settings: c.settings(), origins: map[string]string{}}
	if from.File != "" {
		l.readFile(from.File)
	}
	if from.LookupEnv != nil {
		for _, key := range Keys() {
			if value, set := from.LookupEnv(key.Variable); set && value != "" {
				l.set(Setting{Key: key.Name, Value: value, Origin: key.Variable})
			}
		}
	}
	for _, s := range from.Flags {
		l.setPublic(s)
	}
	for _, f := range c.faults() {
		f.origin = l.origins[f.key]
		l.faults = append(l.faults, f)
	}
	_, c.stalenessGiven = l.origins["max_staleness"]
	return c.Resolved(), l.faults.err()
}

type loader struct {
	settings *pflag.FlagSet
	origins  map[string]string
	faults   faults
}

func (l *loader) fail(s Setting, format string, args ...any) {
	l.faults = append(l.faults, fault{origin: s.Origin, key: s.Key, problem: fmt.Sprintf(format, args...)})
}

// setPublic sets a key from a place that is committed, or shown by ps.
func (l *loader) setPublic(s Setting) {
	if slices.Contains([]string{"sasl.password", "sasl.client_secret", "registry.password", "registry.token"}, s.Key) {
		group, secret, _ := strings.Cut(s.Key, ".")
		l.fail(s, "a %s is not taken from here (set OTSTREAM_%s or %s_file)", strings.ReplaceAll(secret, "_", " "), strings.ToUpper(group+"_"+secret), s.Key)
		return
	}
	l.set(s)
}

func (l *loader) set(s Setting) {
	setting := l.settings.Lookup(s.Key)
	if setting == nil {
		l.fail(s, "no such key%s", suggestion(s.Key))
		return
	}
	if _, isList := setting.Value.(pflag.SliceValue); isList {
		l.setList(s, strings.Split(s.Value, ","))
		return
	}
	before := setting.Value.String()
	if setting.Value.Set(strings.TrimSpace(s.Value)) != nil {
		_ = setting.Value.Set(before) // a failed Set leaves zero, which would be a second fault
		l.fail(s, "%q is not %s", s.Value, expectations[typeNames[setting.Value.Type()]])
		return
	}
	l.origins[s.Key] = s.Origin
}

var expectations = map[string]string{
	"integer": "a whole number", "number": "a number", "boolean": "true or false", "duration": "a duration such as 30s or 2h",
}

func (l *loader) setList(s Setting, items []string) {
	setting := l.settings.Lookup(s.Key)
	if setting == nil {
		l.fail(s, "no such key%s", suggestion(s.Key))
		return
	}
	list, isList := setting.Value.(pflag.SliceValue)
	if !isList {
		l.fail(s, "takes one value, not a list")
		return
	}
	var kept []string
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			kept = append(kept, item)
		}
	}
	_ = list.Replace(kept) // any text is a valid item
	l.origins[s.Key] = s.Origin
}

// suggestion names the key that a mistyped or misplaced one most likely means.
func suggestion(typed string) string {
	const longestKey = 64
	if len(typed) > longestKey {
		return ""
	}
	typed = strings.ReplaceAll(strings.ToLower(typed), "-", "_")
	leaf := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	best, nearest := "", len(leaf(typed))/3+2
	for _, key := range Keys() {
		section, _, _ := strings.Cut(key.Name, ".")
		distance := min(
			levenshtein.ComputeDistance(typed, key.Name),
			levenshtein.ComputeDistance(leaf(typed), leaf(key.Name))+1,
			levenshtein.ComputeDistance(typed, section)+1,
		)
		if distance < nearest {
			best, nearest = key.Name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", best)
}
