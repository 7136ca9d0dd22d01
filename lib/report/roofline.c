// The roofline plot: each layer's MACs a cycle against its MACs for each byte of DRAM traffic.
#include "report/page.h"

#include <math.h>

enum { WIDTH = 600, HEIGHT = 400, LEFT = 52, RIGHT = 588, TOP = 12, BOTTOM = 356 };
enum { MOST_TICKS = 9, DIGIT_WIDTH = 7, LABEL_HEIGHT = 10 };

// Both ends are powers of two, given by their exponents.
typedef struct {
  double low, high, start, end;
} Scale;

typedef struct {
  int layer;
  double intensity, rate;
  double x, y, radius;
} Point;

typedef VEC(Point) Points;

typedef struct {
  double x, y, half_width, half_height;
} Box;

typedef VEC(Box) Boxes;

static double place(Scale scale, double value) {
  return scale.start +
         ((log2(value) - scale.low) / (scale.high - scale.low) * (scale.end - scale.start));
}

static void include(Scale *scale, double value) {
  scale->low = fmin(scale->low, floor(log2(value) - 0.2));
  scale->high = fmax(scale->high, ceil(log2(value) + 0.2));
}

static Points find_points(Arena *arena, const NpuSummary *npu) {
  Points points = {0};
  for (int i = 0; i < npu->layers.count; i++) {
    const NpuLayer *layer = &npu->layers.items[i];
    double macs = (double)layer->info.macs, cycles = (double)layer->counters.cycles;
    double bytes = (double)dram_bytes_of(&layer->counters);
    double share = cycles / (double)npu->total.cycles;
    if (macs > 0 && cycles > 0 && bytes > 0)
      VEC_PUSH(
          arena, &points,
          (Point){i, macs / bytes, macs / cycles, .radius = fmin(2.5 + (14 * sqrt(share)), 9)});
  }
  return points;
}

static void append_axis(Text *text, Scale scale, bool is_horizontal) {
  int step = (int)ceil((scale.high - scale.low + 1) / MOST_TICKS);
  for (int exponent = (int)scale.low; exponent <= (int)scale.high; exponent += step) {
    double value = exp2(exponent), at = place(scale, value);
    const char *label = exponent < 0 ? arena_printf(text->arena, "1/%.0f", 1 / value)
                                     : arena_printf(text->arena, "%.0f", value);
    if (is_horizontal)
      text_printf(text,
                  "<path class=\"grid\" d=\"M%.1f %dV%d\"/>"
                  "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                  at, TOP, BOTTOM, at, BOTTOM + 16, label);
    else
      text_printf(text,
                  "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                  "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                  LEFT, at, RIGHT, LEFT - 6, at + 4, label);
  }
}

static void append_roof(Text *text, Scale x, Scale y, double peak, double bandwidth) {
  double first = fmax(exp2(x.low), exp2(y.low) / bandwidth);
  double x0 = place(x, first), y0 = place(y, first * bandwidth);
  double x1 = place(x, peak / bandwidth), y1 = place(y, peak);
  text_printf(text,
              "<path class=\"under\" d=\"M%.1f %dV%.1fL%.1f %.1fH%dV%dZ\"/>"
              "<path class=\"roof\" d=\"M%.1f %.1fL%.1f %.1fH%d\"/>\n"
              "<text class=\"limit\" x=\"%d\" y=\"%.1f\" text-anchor=\"end\">peak: %.0f MACs a "
              "cycle</text>\n<text class=\"limit\" text-anchor=\"middle\" dy=\"-8\" "
              "transform=\"translate(%.1f %.1f) rotate(%.1f)\">DRAM: %.0f bytes a cycle</text>\n",
              x0, BOTTOM, y0, x1, y1, RIGHT, BOTTOM, x0, y0, x1, y1, RIGHT, RIGHT - 4, y1 - 24,
              peak, (x0 + x1) / 2, (y0 + y1) / 2, atan2(y1 - y0, x1 - x0) * 180 / M_PI, bandwidth);
}

static bool is_free(Boxes taken, Box box) {
  for (int i = 0; i < taken.count; i++) {
    Box other = taken.items[i];
    if (fabs(box.x - other.x) < box.half_width + other.half_width &&
        fabs(box.y - other.y) < box.half_height + other.half_height)
      return false;
  }
  return true;
}

// A number goes beside its point where there is room. The others are in the tooltips.
static void append_label(Text *text, Boxes *taken, Point point) {
  static const int sides[][2] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};
  double half_width = DIGIT_WIDTH * (floor(log10(fmax(point.layer, 1))) + 1) / 2;
  for (int i = 0; i < COUNT_OF(sides); i++) {
    Box box = {point.x + (sides[i][0] * (point.radius + half_width + 2)),
               point.y + (sides[i][1] * (point.radius + (LABEL_HEIGHT / 2.0) + 2)), half_width,
               LABEL_HEIGHT / 2.0};
    if (!is_free(*taken, box))
      continue;
    // Or two numbers would read as one.
    box.half_width += DIGIT_WIDTH;
    box.half_height += 2;
    VEC_PUSH(text->arena, taken, box);
    text_printf(text, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%d</text>\n", box.x,
                box.y + 4, point.layer);
    return;
  }
}

static void append_points(Text *text, const NpuSummary *npu, Points points, int number, Box roof) {
  Boxes taken = {0};
  VEC_PUSH(text->arena, &taken, roof);
  for (int i = 0; i < points.count; i++) {
    Point point = points.items[i];
    const NpuLayer *layer = &npu->layers.items[point.layer];
    VEC_PUSH(text->arena, &taken, (Box){point.x, point.y, point.radius, point.radius});
    text_printf(
        text,
        "<a href=\"#layer-%d-%d\"><circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\">"
        "<title>Layer %d: %s&#10;%.1f MACs a cycle, %.1f MACs a byte</title></circle></a>\n",
        number, point.layer, layer_bottleneck(npu->machine, &layer->counters), point.x, point.y,
        point.radius, point.layer, html_escaped(text, layer_title(&layer->info)), point.rate,
        point.intensity);
  }
  for (int i = 0; i < points.count; i++)
    append_label(text, &taken, points.items[i]);
}

void page_roofline(Text *text, const NpuSummary *npu, int number) {
  double peak = (double)macs_per_cycle(npu->machine);
  double bandwidth = (double)npu->machine->dram.bytes_per_cycle;
  Scale x = {INFINITY, -INFINITY, LEFT, RIGHT}, y = {INFINITY, -INFINITY, BOTTOM, TOP};
  include(&x, peak / bandwidth / 3);
  include(&x, peak / bandwidth * 3);
  include(&y, peak / 3);
  Points points = find_points(text->arena, npu);
  for (int i = 0; i < points.count; i++) {
    include(&x, points.items[i].intensity);
    include(&y, points.items[i].rate);
  }
  // Room for the peak's label.
  y.high = log2(peak) + ((log2(peak) - y.low) / 7);
  for (int i = 0; i < points.count; i++) {
    points.items[i].x = place(x, points.items[i].intensity);
    points.items[i].y = fmax(place(y, points.items[i].rate), TOP);
  }
  text_printf(text,
              "<section><h2>Roofline</h2><p class=\"legend\">Layers with MACs, larger for more "
              "cycles. Busiest: <span><i class=\"matrix\"></i>matrix</span> <span><i "
              "class=\"vector\"></i>vector</span> <span><i class=\"DRAM\"></i>DRAM</span></p>\n"
              "<svg class=\"plot\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Roofline\">\n",
              WIDTH, HEIGHT);
  append_axis(text, x, true);
  append_axis(text, y, false);
  append_roof(text, x, y, peak, bandwidth);
  // No number is struck through by the flat roof, or stands in its label above.
  double ridge = place(x, peak / bandwidth), top = place(y, peak);
  append_points(text, npu, points, number,
                (Box){(ridge + RIGHT) / 2, top / 2, (RIGHT - ridge) / 2, (top / 2) + 1});
  text_printf(text,
              "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">MACs for each byte of DRAM traffic"
              "</text>\n<text transform=\"translate(12 %d) rotate(-90)\" text-anchor=\"middle\">"
              "MACs a modelled cycle</text>\n</svg></section>\n",
              (LEFT + RIGHT) / 2, HEIGHT - 6, (TOP + BOTTOM) / 2);
}
