package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/otstream/otstream/config"
)

// flagChoices lists the values of the flags that have only a few.
var flagChoices = map[string][]string{
	"method": {"minibatch", "joint"}, "map": {"linear", "kernel"}, "missing": {"dead", "impute", "pass"},
}

// addCompletions tells shells what the flags of a command and its children take.
// A plain string flag without choices gets file names.
func addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := completion(cmd, flag); complete != nil {
			if err := cmd.RegisterFlagCompletionFunc(flag.Name, complete); err != nil {
				panic(err)
			}
		}
	})
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func completion(cmd *cobra.Command, flag *pflag.Flag) cobra.CompletionFunc {
	const noFiles = cobra.ShellCompDirectiveNoFileComp
	switch {
	case flagChoices[flag.Name] != nil:
		return cobra.FixedCompletions(flagChoices[flag.Name], noFiles)
	case flag.Name == "from" && cmd.Name() == "run":
		return cobra.FixedCompletions([]string{"earliest", "latest"}, noFiles)
	case flag.Name == "config":
		return cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	case flag.Name == "dir":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case flag.Name == "set":
		return func(*cobra.Command, []string, string) (keys []string, _ cobra.ShellCompDirective) {
			for _, key := range config.Keys() {
				keys = append(keys, cobra.CompletionWithDesc(key.Name+"=", key.Help))
			}
			return keys, noFiles | cobra.ShellCompDirectiveNoSpace
		}
	case flag.Value.Type() == "string" || flag.Name == "model":
		return nil
	}
	return cobra.NoFileCompletions
}
