package pipeline

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"github.com/otstream/otstream/codec"
)

// filled returns a T with a value of its own in each field of a plain type.
func filled[T any]() (options T) {
	v := reflect.ValueOf(&options).Elem()
	for i := range v.NumField() {
		for _, value := range []any{
			fmt.Sprint("field ", i), []string{"files"}, i + 1, float64(i + 1), true, new(bytes.Buffer),
			codec.FileOptions{Format: "csv"}, Progress(func(int64, int64) {}),
		} {
			if reflect.TypeOf(value).AssignableTo(v.Field(i).Type()) {
				v.Field(i).Set(reflect.ValueOf(value))
			}
		}
	}
	return options
}

func TestEveryReleasedOptionReachesItsJob(t *testing.T) {
	for _, c := range [][2]any{
		{filled[FitOptions](), filled[FitOptions]().job()},
		{filled[MapOptions](), filled[MapOptions]().job()},
		{filled[ProduceOptions](), filled[ProduceOptions]().job()},
		{filled[ConsumeOptions](), filled[ConsumeOptions]().job()},
		{filled[BackfillOptions](), filled[BackfillOptions]().job()},
	} {
		released, job := reflect.ValueOf(c[0]), reflect.ValueOf(c[1])
		for field, want := range released.Fields() {
			got := job.FieldByName(field.Name)
			if got.IsZero() || got.Kind() != reflect.Func && !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Errorf("%T.%s is lost on the way", c[0], field.Name)
			}
		}
	}
}
