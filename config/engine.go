package config

import (
	"strings"

	"github.com/spf13/pflag"
)

func (c *Config) learnSettings(s *pflag.FlagSet) {
	l := &c.Learn
	s.Int64Var(&l.Seed, "learn.seed", l.Seed, "fixes every random draw")
	s.IntVar(&l.SplitRows, "learn.split_rows", l.SplitRows, "rows on each side of a split")
	s.IntVar(&l.HalfLife, "learn.half_life", l.HalfLife, "source rows of the whole fleet after which a row counts half")
	s.IntVar(&l.TargetHalfLife, "learn.target_half_life", l.TargetHalfLife, "newer target rows after which a target row counts half")
	s.StringVar(&l.Prior, "learn.prior", l.Prior, "the map that transport starts from and is pulled toward: identity, shared (one gain), feature (a gain each) or auto")
	s.Float64Var(&l.Pull, "learn.pull", l.Pull, "strength of the pull toward the prior; inf gives the prior alone, and 0 chooses it from evidence")
	s.StringVar(&l.Scale, "learn.scale", l.Scale, "whether distances take the features to have one unit (shared) or each its own (feature); or auto")
	s.BoolVar(&l.Debias, "learn.debias", l.Debias, "cancel the shrinkage that matching small splits causes")
	s.BoolVar(&l.Bias, "learn.bias", l.Bias, "let the map add an offset")
	s.StringVar(&l.Coupling, "learn.coupling", l.Coupling, "how a split is matched: exact, entropic, class, partial or unbalanced")
	s.Float64Var(&l.Epsilon, "learn.epsilon", l.Epsilon, "blur of the entropic, class and unbalanced couplings, as a share of a split's mean cost")
	s.Float64Var(&l.Mass, "learn.mass", l.Mass, "share of a split that the partial coupling moves")
	s.Float64Var(&l.LambdaGamma, "learn.lambda_gamma", l.LambdaGamma, "weight of the cost of moving a row from where the prior puts it")
	s.IntVar(&l.Steps, "learn.steps", l.Steps, "Frank-Wolfe steps after a split's exact coupling")
	s.StringVar(&l.Map, "learn.map", l.Map, "the kind of map: linear or kernel")
	s.IntVar(&l.Landmarks, "learn.landmarks", l.Landmarks, "landmarks of a kernel map")
	s.Float64Var(&l.Sigma, "learn.sigma", l.Sigma, "a kernel map's bandwidth; 0 takes it from the data")
}

func (c *Config) limitSettings(s *pflag.FlagSet) {
	l := &c.Limits
	s.IntVar(&l.MessageBytes, "limits.message_bytes", l.MessageBytes, "the largest message that is decoded")
	s.IntVar(&l.DecodedBytes, "limits.decoded_bytes", l.DecodedBytes, "the most that one message may decompress to")
}

func (c Config) checkLimits(fs *faults) {
	fs.between("limits.message_bytes", c.Limits.MessageBytes, 1<<10, 1<<30)
	fs.between("limits.decoded_bytes", c.Limits.DecodedBytes, 1<<10, 1<<30)
}

// checkLearn gives the learner's faults, each a line that starts with its
// setting's name, their keys.
func (c Config) checkLearn(fs *faults) {
	if err := c.Learn.Validate(); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			name, problem, _ := strings.Cut(line, ": ")
			fs.require(false, "learn."+name, "%s", problem)
		}
	}
}
