# Embeds the report's page, its scripts and Chart.js in faultline_analysis, as raw string literals.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED DOC "Chart.js 3, as one script")

set(page ${PROJECT_SOURCE_DIR}/analysis/export/page)
set(page_names html style chart_library chart_script timeline_script)
set(page_paths ${page}/report.html ${page}/report.css ${CHART_JS} ${page}/charts.js ${page}/timeline.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_paths})

set(page_text "#include \"analysis/export/page_files.hpp\"\n")
foreach(name path IN ZIP_LISTS page_names page_paths)
  file(READ ${path} content)
  string(APPEND page_text "const std::string_view faultline::page_files::${name} = R\"page(${content})page\";\n")
endforeach()
file(CONFIGURE OUTPUT page_files.cpp CONTENT "@page_text@" @ONLY)

target_sources(faultline_analysis PRIVATE ${PROJECT_BINARY_DIR}/page_files.cpp)
set_source_files_properties(${PROJECT_BINARY_DIR}/page_files.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
