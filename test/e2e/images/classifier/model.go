package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// model scores each class with its own weights and bias.
type model struct {
	Classes []string
	Weights [][]float64
	Bias    []float64
}

func readModel(file string) (*model, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var m model
	if err := json.Unmarshal(content, &m); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if n := len(m.Classes); n == 0 || len(m.Weights) != n || len(m.Bias) != n {
		return nil, fmt.Errorf("%s: want classes, each with weights and a bias", file)
	}
	return &m, nil
}

// classify returns the class with the highest score.
func (m *model) classify(features []float64) (string, error) {
	scores := slices.Clone(m.Bias)
	for class, weights := range m.Weights {
		if len(features) != len(weights) {
			return "", fmt.Errorf("got %d features, want %d", len(features), len(weights))
		}
		for i, weight := range weights {
			scores[class] += weight * features[i]
		}
	}
	return m.Classes[slices.Index(scores, slices.Max(scores))], nil
}
