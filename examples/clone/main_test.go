package main

import (
	"image"
	"image/color"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
)

// inFolderOfPictures runs the test among small pictures.
func inFolderOfPictures(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	bounds, translucent := image.Rect(0, 0, 20, 16), image.NewNRGBA(image.Rect(0, 0, 40, 30))
	for k := range translucent.Pix {
		translucent.Pix[k] = uint8(k * k / 7)
	}
	crop := image.NewNRGBA(bounds)
	for at := range points(bounds) {
		crop.Set(at.X, at.Y, translucent.At(at.X+7, at.Y+5))
	}
	for name, m := range map[string]image.Image{
		"source.jpg": noise(20, 16, 90, 1).Image, "deep.png": noise(40, 30, 90, 2).Image, "target.png": translucent, "crop.png": crop,
		"mask.png":  maskOf(bounds, func(x, y int) bool { return image.Pt(x, y).In(image.Rect(4, 3, 14, 12)) }),
		"white.png": maskOf(bounds, func(int, int) bool { return true }), "black.png": image.NewGray(bounds),
		"tiny.png": image.NewPaletted(image.Rect(0, 0, 5, 5), color.Palette{color.White}),
	} {
		encode, err := encoderFor(name)
		if err == nil {
			err = encode.write(name, m)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func execute(changes string) error {
	cmd := command()
	cmd.SetErr(io.Discard)
	cmd.SetArgs(strings.Fields("--source source.jpg --mask mask.png --target target.png --method poisson --out out.png " + changes))
	return cmd.Execute()
}

func mustRead(t *testing.T, name string) picture {
	t.Helper()
	m, err := readImage(name)
	if err != nil {
		t.Fatal(err)
	}
	return newPicture(m)
}

func TestOnlyTheSelectionChanges(t *testing.T) {
	inFolderOfPictures(t)
	for _, target := range []string{"target.png", "deep.png"} {
		for text, offset := range map[string]image.Point{"9,2": {9, 2}, "-4,-3": {-4, -3}, "26,18": {26, 18}} {
			if err := execute("--at " + text + " --target " + target); err != nil {
				t.Fatal(err)
			}
			before, after, changed := mustRead(t, target), mustRead(t, "out.png"), image.Rectangle{}
			for at := range points(before.Bounds()) {
				if before.At(at.X, at.Y) != after.At(at.X, at.Y) {
					changed = changed.Union(image.Rect(at.X, at.Y, at.X+1, at.Y+1))
				}
			}
			if want := image.Rect(4, 3, 14, 12).Add(offset); changed != want {
				t.Errorf("%s at %s: %v changed, want %v", target, text, changed, want)
			}
		}
	}
}

func TestACropPastedBackChangesNothing(t *testing.T) {
	inFolderOfPictures(t)
	if err := execute("--source crop.png --mask white.png --at 7,5"); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(mustRead(t, "out.png"), mustRead(t, "target.png")) {
		t.Error("the target changed")
	}
}

func TestFlatPicturesStayFlatUnderEveryMethod(t *testing.T) {
	inFolderOfPictures(t)
	for method := range methods {
		if err := execute("--source white.png --target black.png --out out.JPG --method " + method); err != nil {
			t.Fatalf("%s: %v", method, err)
		}
		if got := mustRead(t, "out.JPG").colour(image.Pt(8, 8)); got != [channels]float64{} {
			t.Errorf("%s: the middle is %v, want black", method, got)
		}
	}
}

func TestBadCallsNameTheCause(t *testing.T) {
	inFolderOfPictures(t)
	whole, err := os.ReadFile("deep.png")
	if err != nil || os.WriteFile("cut.png", whole[:200], 0o600) != nil || os.WriteFile("notes.png", []byte("hello"), 0o600) != nil {
		t.Fatal("cannot write the damaged files")
	}
	for changes, want := range map[string]string{
		"--mask black.png":           "the mask is empty",
		"--mask tiny.png":            "the mask is 5 by 5 pixels but the source is 20 by 16",
		"--target tiny.png":          "does not fit in a target of 5 by 5",
		"--at 27,0":                  "X must be from -4 to 26, and Y from -3 to 18",
		"--at 0,-4":                  "puts the selection outside the target",
		"--at 9223372036854775807,0": "puts the selection outside the target",
		"--at 3":                     "give two whole numbers",
		"--method cubic":             "choose poisson, linear or kernel",
		"--out out.gif":              "must end in .png",
		"--out absent/out.png":       "write absent/out.png",
		"--source absent.png":        "absent.png: no such file",
		"--source notes.png":         "notes.png is not a PNG or JPEG file",
		"--target cut.png":           "cut.png is damaged",
	} {
		if err := execute(changes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", changes, err, want)
		}
	}
	if _, err := os.Stat("out.png"); err == nil {
		t.Error("a failed call wrote its output")
	}
}
