package minibatch

import (
	"reflect"
	"testing"
)

// exempt lists the settings whose change brings no review, and why not.
var exempt = map[string]string{
	"Seed":      "the model in service is as good under any other seed",
	"unordered": "it never changes within a run",
}

func TestEverySettingIsFingerprintedOrExempt(t *testing.T) {
	for field := range reflect.TypeFor[Settings]().Fields() {
		if exempt[field.Name] != "" {
			continue
		}
		s := Defaults()
		switch v := reflect.ValueOf(&s).Elem().FieldByIndex(field.Index); {
		case !v.CanSet():
			t.Fatalf("%s is not exported, so list it as exempt or vary it here", field.Name)
		case v.CanInt():
			v.SetInt(v.Int() + 1)
		case v.CanFloat():
			v.SetFloat(v.Float() + 0.125)
		case v.Kind() == reflect.Bool:
			v.SetBool(!v.Bool())
		default:
			v.SetString("another")
		}
		if s.fingerprint() == Defaults().fingerprint() {
			t.Errorf("changing %s brings no review: add it to the fingerprint, or list it as exempt", field.Name)
		}
	}
}

func TestATablesHalfLivesAreNotFingerprinted(t *testing.T) {
	s := Defaults()
	s.unordered, s.HalfLife, s.TargetHalfLife = true, 1<<30, 1<<30
	if s.fingerprint() != Defaults().fingerprint() {
		t.Error("Fit would discard its warm-up's model when it shortens the half-life")
	}
}

func TestTheDefaultFingerprintIsThatOfFormatVersion1(t *testing.T) {
	// Were it to differ, each change of refitter in a rolling upgrade would discard the model in service.
	if got := Defaults().fingerprint(); got != 0x8162968170324f77 {
		t.Errorf("it is %#x", got)
	}
}
