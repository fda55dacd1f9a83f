// The gradient of a layer's weights in the f32 and f16 tiers. A thread holds the sums of every tap
// for a quad of outputs by a quad of inputs. They run over many pixels, so they are always f32.

#include "shared/filter_gradient"

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) id: vec3u) {
    let unit = unit_of(id.x);
    let first_cell = unit.piece * params.piece_cells;
    if first_cell >= params.cells {
        return;
    }
    #for tap in range(size * size)
    {% for k in range(4) %}var sum{{ tap }}_{{ k }} = vec4f(); {% endfor %}
    #endfor

    for (var cell = first_cell; cell < min(first_cell + params.piece_cells, params.cells); cell++) {
        let image = cell / params.cells_across / params.cells_down;
        let top = cell_start(cell / params.cells_across % params.cells_down, {{ rows }}, dilation());
        let left = cell_start(cell % params.cells_across, {{ columns }}, dilation());
        #for r in range(rows)
        #for c in range(columns)
        let g{{ r }}_{{ c }} = vec4f(gradient_at(image, unit.out_block, top + {{ r }} * dilation(), left + {{ c }} * dilation()));
        #endfor
        #endfor
        let corner = vec2u(top, left) * {{ stride }} - {{ padding }} * dilation();
        #set across = (columns - 1) * stride + size
        #set count = ((rows - 1) * stride + size) * across
        // A CPU has few registers, so it finishes one sum's products before the next's.
        #for places in range(count)|batch(count if cpu else 1)
        {
            #for p in places
            let v{{ p }} = vec4f(source_at(image, unit.in_block, corner.x + {{ p // across }} * dilation(), corner.y + {{ p % across }} * dilation()));
            #endfor
            #for tap in range(size * size)
            #set first = tap // size * across + tap % size
            #for k in range(4)
            #for i in range(rows * columns) if first + (i // columns * across + i % columns) * stride in places
            sum{{ tap }}_{{ k }} += v{{ first + (i // columns * across + i % columns) * stride }} * g{{ i // columns }}_{{ i % columns }}[{{ k }}];
            #endfor
            #endfor
            #endfor
        }
        #endfor
    }

    #for k in range(4)
    #for tap in range(size * size)
    store(unit.piece, 4 * unit.out_block + {{ k }}, unit.in_block, {{ tap }}, sum{{ tap }}_{{ k }});
    #endfor
    #endfor
}
