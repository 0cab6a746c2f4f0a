// Each line that says KEPT is in a function that runs, and each that says HIDDEN is not.
package main

var token = "HIDDEN constant"

type Cart struct{ sum int }

//go:noinline
func (cart *Cart) Total(unused interface{}) interface{} {
	text := `KEPT
}`
	for i := 0; i < 150_000_000; i++ {
		cart.sum += i % len(text)
	}
	return token // KEPT last
}

var early = new(Cart).Total(nil)
var key = "HIDDEN beside an initialiser"

func main() {
	println(early == key)
}
