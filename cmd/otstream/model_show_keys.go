package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/otstream/otstream/internal/fleet/changelog"
	"github.com/otstream/otstream/internal/fleet/models"
	"github.com/otstream/otstream/pipeline"
)

// printKeys counts the keys by recipe, and lists the top ones, or all for 0.
func printKeys(out io.Writer, info *models.KeysInfo, top uint) error {
	if len(info.Keys) == 0 {
		_, err := fmt.Fprintf(out, "\nNo key of %q has a map of its own, so the shared map serves all.\n", info.By)
		return err
	}
	recipes := slices.Sorted(maps.Keys(info.Recipes))
	for i, recipe := range recipes {
		recipes[i] = fmt.Sprint(info.Recipes[recipe], " ", printable(recipe))
	}
	fmt.Fprintf(out, "\nKeys of %q with a map of their own: %d (%s). Any other gets the shared map.\n", info.By, len(info.Keys), strings.Join(recipes, ", "))
	fmt.Fprintln(out, "Those that moved most, in target deviations, come first:")
	keys := first(info.Keys, top)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tRECIPE\tROWS\tMOVED")
	for _, k := range keys {
		fmt.Fprintf(table, "%s\t%s\t%d\t%.2f\n", printableKey(k.Key), printable(k.Recipe), k.Rows, k.Moved)
	}
	if left := len(info.Keys) - len(keys); left > 0 {
		fmt.Fprintf(table, "and %d more, which moved less (`model show --top 0` lists all)\n", left)
	}
	return table.Flush()
}

// printKey says what one key's map does to the top features, or to all for 0. m is the model that holds the key.
func printKey(out io.Writer, m pipeline.ModelInfo, k *models.KeyInfo, top uint) error {
	fmt.Fprintf(out, "\nKey %q has the recipe %s, from %d rows, which it moved by %.2f target deviations.\n", k.Key, printable(k.Recipe), k.Rows, k.Moved)
	if k.Classes > 0 {
		fmt.Fprintf(out, "A row near one of the target's %d classes is sent to a weighted mean of them. That costs detail:\n"+
			"how rows differ within a class is lost (keys.barycentric=false forbids it). The table is for the other rows.\n", k.Classes)
	}
	m.Effects = k.Effects
	return printEffects(out, m, "the key's mean", top)
}

func printableKey(key string) string { return printable(changelog.Spell(key)) }

// parseKey undoes changelog.Spell and printableKey.
func parseKey(text string) string {
	if key, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return key
	}
	return text
}

// A keyValue is a flag that takes a key as it is printed.
type keyValue string

func (k *keyValue) String() string { return string(*k) }
func (k *keyValue) Type() string   { return "string" }

func (k *keyValue) Set(text string) error {
	*k = keyValue(parseKey(text))
	return nil
}

func keyFlag(cmd *cobra.Command, usage string) *string {
	key := new(string)
	cmd.Flags().Var((*keyValue)(key), "key", usage)
	return key
}

// forJSON respells the keys in place, since JSON would replace the bytes that are not text.
func (s shownModel) forJSON() shownModel {
	if s.Key != nil {
		s.Key.Key = changelog.Spell(s.Key.Key)
	}
	if s.KeysInfo != nil {
		for i, k := range s.Keys {
			s.Keys[i].Key = changelog.Spell(k.Key)
		}
	}
	return s
}

// first returns the top items, or all for 0.
func first[T any](items []T, top uint) []T {
	if top > 0 && top < uint(len(items)) {
		return items[:top]
	}
	return items
}
