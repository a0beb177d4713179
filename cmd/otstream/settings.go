package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/otstream/otstream/config"
)

// flagKeys maps each flag that is a setting to its key.
var flagKeys = map[string]string{
	"brokers": "brokers", "name": "name", "label": "label", "response": "response", "id": "id", "bag": "bag", "by": "by", "from": "from", "http": "http",
	"features": "features.names", "ignore": "features.ignore", "missing": "features.missing",
	"partitions": "topics.partitions", "model": "model", "map-only": "map_only",
	"missing-value": "features.missing_values", "max-move": "max_move", "keep-raw": "keep_raw", "annotate": "annotate",
	"listen": "embedded.listen", "dir": "embedded.dir",
	"seed": "learn.seed", "map": "learn.map", "sigma": "learn.sigma",
}

// A call is one run of a command, with its settings loaded.
type call struct {
	*cobra.Command
	args []string
	cfg  config.Config
	log  *zap.Logger
}

// done prints a line of results, unless there is an error to return.
func (c call) done(err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Fprintf(c.OutOrStdout(), format+"\n", args...)
	}
	return err
}

// action makes run the command's work, and gives the command --config, --set
// and the named flags of flagKeys.
func action(cmd *cobra.Command, flags []string, run func(call) error) *cobra.Command {
	keys := config.Keys()
	settings := make([]*settingFlag, len(flags))
	for i, name := range flags {
		key := keys[slices.IndexFunc(keys, func(k config.Key) bool { return k.Name == flagKeys[name] })]
		settings[i] = &settingFlag{key: key}
		if flag := cmd.Flags().VarPF(settings[i], name, "", key.Help); key.Type == "boolean" {
			flag.NoOptDefVal = "true"
		}
	}
	file := cmd.Flags().String("config", "", "a YAML `file` of settings")
	pairs := cmd.Flags().StringArray("set", nil, "any setting, as `key=value`; may be repeated")
	cmd.Flags().SortFlags = false
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from := config.Sources{File: *file, LookupEnv: os.LookupEnv}
		for _, pair := range *pairs {
			key, value, found := strings.Cut(pair, "=")
			if !found {
				return wrongCallf("--set takes key=value")
			}
			from.Flags = append(from.Flags, config.Setting{Key: key, Value: value, Origin: "--set"})
		}
		for i, s := range settings {
			if s.values != nil {
				from.Flags = append(from.Flags, config.Setting{Key: s.key.Name, Value: s.String(), Origin: "--" + flags[i]})
			}
		}
		cfg, err := config.Load(from)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("max-move") && cfg.MaxMove == 0 {
			// As a key, 0 means unset, which is far from what it seems to ask for.
			return wrongCallf("--max-move must be above 0 (to leave the features as they came, read the columns of --keep-raw)")
		}
		if err := run(call{cmd, args, cfg, newLogger(cfg.Log, cmd.ErrOrStderr())}); err != nil {
			return failure{err}
		}
		return nil
	}
	return cmd
}

// A settingFlag keeps a flag's text for config.Load to parse, so that faults in
// flags are reported together with all the others.
type settingFlag struct {
	key    config.Key
	values []string
}

func (f *settingFlag) Set(value string) error {
	if f.key.Type != "list" {
		f.values = nil
	}
	f.values = append(f.values, value)
	return nil
}

func (f *settingFlag) String() string {
	if f.values == nil {
		return f.key.Default
	}
	return strings.Join(f.values, ",")
}

func (f *settingFlag) Type() string { return strings.Replace(f.key.Type, "boolean", "bool", 1) }

// newLogger logs the first 20 of each message in a second, then one in 1,000.
func newLogger(settings config.Log, to io.Writer) *zap.Logger {
	fields := zap.NewProductionEncoderConfig()
	fields.EncodeTime, fields.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(fields)
	if settings.Format == "json" {
		encoder = zapcore.NewJSONEncoder(fields)
	}
	level, _ := zapcore.ParseLevel(settings.Level) // config.Load has checked it
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 20, 1000))
}
