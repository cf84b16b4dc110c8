package parse

import (
	"fmt"
	"strings"
	"testing"
)

func readers(value string) map[string]string {
	show := func(got any, err error) string {
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(got)
	}
	return map[string]string{
		"bool": show(Bool("key", value)), "int": show(Int("key", value, 1, 9)), "percent": show(Percent("key", value)),
		"duration": show(Duration("key", value)), "choice": show(OneOf("key", value, "Standard", "hpa")),
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for _, row := range [][3]string{
		{"bool", " True\n", "true"}, {"bool", "OFF", "false"}, {"bool", "", `key: "" is not accepted; use "true" or "false"`},
		{"int", " 7 ", "7"}, {"int", "0", `key: "0" is not accepted; use a whole number from 1 to 9`},
		{"percent", "80%", "80"}, {"percent", "80 %", "80"}, {"percent", "0.8", `key: "0.8" is not accepted; use a whole percentage from 1 to 100`},
		{"duration", "1M 30s", "1m30s"}, {"duration", "0", "0s"},
		{"duration", "60", `key: "60" is not accepted; use a duration with a unit, such as "60s" or "5m"`},
		{"duration", "-1s", `key: "-1s" is not accepted; use a duration with a unit, such as "60s" or "5m"`},
		{"choice", " standard", "Standard"}, {"choice", "kpa", `key: "kpa" is not accepted; use one of "Standard", "hpa"`},
	} {
		if got := readers(row[1])[row[0]]; got != row[2] {
			t.Errorf("%s(%q) = %s, want %s", row[0], row[1], got, row[2])
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"true", "80%", "1h", "99999999999", "\x00\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		padded := readers(" " + value + "\t")
		for name, got := range readers(value) {
			refused := strings.HasPrefix(got, "key: ")
			if refused && (!strings.Contains(got, "; use ") || strings.Contains(got, "\n")) || !refused && got != padded[name] {
				t.Errorf("%s(%q) = %s; with spaces around, %s", name, value, got, padded[name])
			}
		}
	})
}
