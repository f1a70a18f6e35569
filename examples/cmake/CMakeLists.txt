# Builds a kernel for two GPUs, and again whenever its source or a file that it includes changes.
#
#   cmake -S examples/cmake -B build && cmake --build build

cmake_minimum_required(VERSION 3.20)
project(kernels LANGUAGES NONE)

find_program(WAVESMITH wavesmith REQUIRED)

# add_code_object(NAME SOURCE GPU [FLAG...]) makes NAME.co in the build folder.
function(add_code_object name source gpu)
    set(input "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.co")
    add_custom_command(
        OUTPUT "${output}"
        COMMAND "${WAVESMITH}" as --cpu ${gpu} ${ARGN} -MD -MF "${output}.d" "${input}" -o "${output}"
        DEPENDS "${input}"
        DEPFILE "${output}.d"
        COMMENT "Assembling ${name}.co"
        VERBATIM)
    add_custom_target(${name} ALL DEPENDS "${output}")
endfunction()

foreach(gpu gfx90a gfx942)
    add_code_object(fill-${gpu} fill.s ${gpu} -D VALUE=42 -I "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
