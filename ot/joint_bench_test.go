package ot

import (
	"fmt"
	"testing"
)

func BenchmarkJointFit(b *testing.B) {
	for _, c := range []struct {
		features int
		Joint
	}{
		{2, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{16, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{128, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{16, Joint{LambdaGamma: 1, LambdaMap: 0.01, Kernel: true}},
	} {
		b.Run(fmt.Sprintf("features=%d/kernel=%t", c.features, c.Kernel), func(b *testing.B) {
			rng := seededRand(1)
			s := Samples{Source: normalMatrix(rng, 256, c.features), Target: rescaled(normalMatrix(rng, 256, c.features), 1.5, 1)}
			for b.Loop() {
				if fit, err := c.Fit(b.Context(), s); err != nil || fit.Status != Converged {
					b.Fatal(fit.Status, err)
				}
			}
		})
	}
}
