// mix is too large to be inlined, unless a profile says that the call of it is hot.
package main

func mix(x uint64) uint64 {
	for i := 0; i < 4; i++ {
		x = (x^x>>30)*0xbf58476d1ce4e5b9 + (x^x>>27)*0x94d049bb133111eb + (x ^ x>>31)
		x = (x^x>>29)*0xbf58476d1ce4e5b7 + (x^x>>26)*0x94d049bb133111e9 + (x ^ x>>32)
		x = (x^x>>28)*0xbf58476d1ce4e5b5 + (x^x>>25)*0x94d049bb133111e7 + (x ^ x>>33)
		x = (x^x>>24)*0xbf58476d1ce4e5b3 + (x^x>>23)*0x94d049bb133111e5 + (x ^ x>>34)
	}
	return x
}

func main() {
	x := uint64(1)
	for i := 0; i < 10_000_000; i++ {
		x = mix(x + 1)
	}
	println(x)
}
