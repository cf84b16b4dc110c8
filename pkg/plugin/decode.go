package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// decode is as strict as the API server: a misspelt or repeated field is an error.
func (d document) decode(into any) error {
	faults, err := kjson.UnmarshalStrict(d.json, into)
	if err != nil {
		faults = append(faults, locate(d.json, reflect.TypeOf(into).Elem(), err))
	}
	for i, fault := range faults {
		faults[i] = fmt.Errorf("%s: %w", d, fault)
	}
	return errors.Join(faults...)
}

// locate puts the field before a decoding error. The decoder names Go's fields, and for a quantity or a time none.
func locate(text []byte, target reflect.Type, err error) error {
	var tree any
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &tree) != nil {
		return err
	}
	path, cause := narrow(tree, func(part any) error {
		text, err := json.Marshal(part)
		if err != nil {
			return err
		}
		return kjson.UnmarshalCaseSensitivePreserveInts(text, reflect.New(target).Interface())
	})
	if path == "" {
		return err
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		cause = fmt.Errorf("got %s, want %s", mismatch.Value, mismatch.Type.Kind())
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), cause)
}

// narrow returns the path to the smallest part of a value that fails by itself, and its error.
func narrow(value any, try func(any) error) (string, error) {
	err := try(value)
	if err == nil {
		return "", nil
	}
	switch value := value.(type) {
	case map[string]any:
		if try(map[string]any{}) != nil {
			break // No object belongs here.
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if path, err := narrow(value[key], func(part any) error { return try(map[string]any{key: part}) }); err != nil {
				return "." + key + path, err
			}
		}
	case []any:
		if try([]any{}) != nil {
			break
		}
		for i, item := range value {
			if path, err := narrow(item, func(part any) error { return try([]any{part}) }); err != nil {
				return fmt.Sprintf("[%d]%s", i, path), err
			}
		}
	}
	return "", err
}
