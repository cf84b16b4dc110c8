// Package parse reads annotation and setting values as people type them.
// An error names the key, the value and what is accepted.
package parse

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Error is a value that its key does not accept.
type Error struct {
	Key, Value, Accepted string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %.80q is not accepted; use %s", e.Key, e.Value, e.Accepted)
}

// Bool reads a switch.
func Bool(key, value string) (bool, error) {
	switch normalize(value) {
	case "true", "yes", "on", "enabled", "1":
		return true, nil
	case "false", "no", "off", "disabled", "0":
		return false, nil
	}
	return false, &Error{key, value, `"true" or "false"`}
}

// Int reads a whole number from lowest to highest.
func Int(key, value string, lowest, highest int32) (int32, error) {
	n, err := strconv.ParseInt(normalize(value), 10, 32)
	if err != nil || n < int64(lowest) || n > int64(highest) {
		return 0, &Error{key, value, fmt.Sprintf("a whole number from %d to %d", lowest, highest)}
	}
	return int32(n), nil
}

// Percent reads 1 to 100, with or without a percent sign.
func Percent(key, value string) (int32, error) {
	n, err := Int(key, strings.TrimSuffix(normalize(value), "%"), 1, 100)
	if err != nil {
		return 0, &Error{key, value, "a whole percentage from 1 to 100"}
	}
	return n, nil
}

// Duration reads a length of time. A bare number is refused, since its unit would be a guess.
func Duration(key, value string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(normalize(value), " ", ""))
	if err != nil || d < 0 {
		return 0, &Error{key, value, `a duration with a unit, such as "60s" or "5m"`}
	}
	return d, nil
}

// OneOf returns the choice that value spells, in any letter case.
func OneOf[T ~string](key, value string, choices ...T) (T, error) {
	quoted := make([]string, 0, len(choices))
	for _, choice := range choices {
		if normalize(value) == strings.ToLower(string(choice)) {
			return choice, nil
		}
		quoted = append(quoted, strconv.Quote(string(choice)))
	}
	return "", &Error{key, value, "one of " + strings.Join(quoted, ", ")}
}

func normalize(value string) string {
	return strings.ToLower(strings.TrimSpace(value))
}
