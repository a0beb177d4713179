package ot

import (
	"fmt"
	"testing"
)

func BenchmarkJointFit(b *testing.B) {
	for _, c := range []struct {
		rows, features int
		Joint
	}{
		{256, 2, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{256, 16, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{256, 128, Joint{LambdaGamma: 0.1, LambdaMap: 1}},
		{256, 16, Joint{LambdaGamma: 1, LambdaMap: 0.01, Kernel: true}},
		{512, 128, Joint{LambdaGamma: 100, LambdaMap: 1, Kernel: true}},
	} {
		b.Run(fmt.Sprintf("rows=%d/features=%d/kernel=%t", c.rows, c.features, c.Kernel), func(b *testing.B) {
			rng := seededRand(1)
			s := Samples{Source: normalMatrix(rng, c.rows, c.features), Target: rescaled(normalMatrix(rng, c.rows, c.features), 1.5, 1)}
			for b.Loop() {
				if fit, err := c.Fit(b.Context(), s); err != nil || fit.Status != Converged {
					b.Fatal(fit.Status, err)
				}
			}
		})
	}
}
