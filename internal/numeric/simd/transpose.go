package simd

// ToRows sets x[i·stride + k] = columns[k][i]. The columns are equally long.
// The memory that follows each is fetched into the cache, for the next call.
func ToRows[T float](x []T, stride int, columns [][]T) {
	transpose(ofWidth[T](active.toRows64, active.toRows32), toRowsGo[T], x, stride, columns)
}

// ToColumns sets columns[k][i] = x[i·stride + k], on the terms of ToRows.
func ToColumns[T float](columns [][]T, x []T, stride int) {
	transpose(ofWidth[T](active.toColumns64, active.toColumns32), toColumnsGo[T], x, stride, columns)
}

// A transposer moves values between x and four columns, whose length is a multiple of four.
type transposer[T float] = func(x []T, stride int, a, b, c, d []T)

func ofWidth[T float](wide transposer[float64], narrow transposer[float32]) transposer[T] {
	if kernel, ok := any(wide).(transposer[T]); ok {
		return kernel
	}
	return any(narrow).(transposer[T])
}

// transpose gives kernel the squares of four, and edge what they leave of each column.
func transpose[T float](kernel transposer[T], edge func(x []T, stride int, column []T), x []T, stride int, columns [][]T) {
	rows := len(columns[0])
	mustAgree(rows > 0 && stride >= len(columns) && len(x) >= (rows-1)*stride+len(columns))
	whole, k := rows&^3, 0
	for ; whole > 0 && k+4 <= len(columns); k += 4 {
		kernel(x[k:], stride, columns[k][:whole], columns[k+1][:whole], columns[k+2][:whole], columns[k+3][:whole])
	}
	for j, column := range columns {
		if j >= k {
			edge(x[j:], stride, column[:rows])
		} else if whole < rows {
			edge(x[whole*stride+j:], stride, column[whole:rows])
		}
	}
}

func toRowsGo[T float](x []T, stride int, column []T) {
	for i, v := range column {
		x[i*stride] = v
	}
}

func toColumnsGo[T float](x []T, stride int, column []T) {
	for i := range column {
		column[i] = x[i*stride]
	}
}

// byColumn returns the plain Go twin of a transposer.
func byColumn[T float](move func(x []T, stride int, column []T)) transposer[T] {
	return func(x []T, stride int, a, b, c, d []T) {
		for k, column := range [...][]T{a, b, c, d} {
			move(x[k:], stride, column)
		}
	}
}
